import click
from click.shell_completion import get_completion_class

from chatlab_tui.cli.output import say


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the tab-completion script for a shell.

    \b
    bash, zsh:  eval "$(chatlab completion bash)"
    fish:       chatlab completion fish | source
    """
    completion = get_completion_class(shell)
    assert completion
    say(completion(context.find_root().command, {}, "chatlab", "_CHATLAB_COMPLETE").source())
