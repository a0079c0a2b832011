"""What a reader gives back."""


class Refusal(Exception):
    """The document cannot be read. The message, which names the cause, is for the user."""


class Output:
    """Collects a document's text, up to a limit, and its plots."""

    def __init__(self, max_characters: int) -> None:
        self.lines: list[str] = []
        self.pages = 0
        self.plots: list[str] = []  # in base64
        self._max_characters = max_characters
        self._characters = 0

    def write(self, *lines: str) -> None:
        self._characters += sum(len(line) + 1 for line in lines)
        if self._characters > self._max_characters:
            raise Refusal(f"its text is longer than the limit of {self._max_characters:,} characters.")
        self.lines += lines
