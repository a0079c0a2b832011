"""The fenced blocks of code in a Markdown text."""

from typing import NamedTuple


class CodeBlock(NamedTuple):
    info: str  # what follows the opening fence, such as a language
    content: str  # ends with a line break


def code_blocks(text: str) -> list[CodeBlock]:
    if "```" not in text and "~~~" not in text:
        return []
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").disable("html_block").parse(text)
    return [CodeBlock(token.info, token.content) for token in tokens if token.type == "fence"]
