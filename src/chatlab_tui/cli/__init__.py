"""The command line. Each command lives in a module of its own, imported only when it is used."""

import os
import sys
from importlib import import_module

import click

from chatlab_tui.cli.output import report
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.log import log_thread_errors

INTERRUPTED = 130
# Each module has a click command called `command`.
_MODULES = {
    "new": "new",
    "open": "open",
    "run": "run",
    "stop": "stop",
    "list": "list",
    "search": "search",
    "export": "export",
    "import": "import_",
    "delete": "delete",
    "sweep": "sweep",
    "scenarios": "scenarios",
    "models": "models",
    "doctor": "doctor",
    "completion": "completion",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULES:
            command: click.Command = import_module(f"chatlab_tui.cli.commands.{_MODULES[cmd_name]}").command
            return command
        if ctx.resilient_parsing:
            return None
        from chatlab_tui.core.errors import did_you_mean

        raise click.UsageError(f'There is no command "{cmd_name}". {did_you_mean(cmd_name, _MODULES)}', ctx)


@click.group(
    "chatlab",
    _Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="chatlab-tui", prog_name="chatlab")
@click.pass_context
def chatlab(context: click.Context) -> None:
    """A terminal room where language models and people share one conversation.

    With no command, opens a new conversation with the configured cast.
    """
    if context.invoked_subcommand is None:
        from chatlab_tui.cli.process.tui import open_blank

        open_blank()


def main() -> None:
    log_thread_errors()
    try:
        code = chatlab.main(prog_name="chatlab", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        if isinstance(error, click.UsageError) and error.ctx:
            report(f"{error.ctx.get_usage()}\nTry: {error.ctx.command_path} --help\n")
        report(f"chatlab: {error.format_message()}")
        code = error.exit_code
    except ChatlabError as error:
        report(f"chatlab: {error}")
        code = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        code = 0
    except Exception as error:
        from chatlab_tui.app.crashes import describe_crash

        report(describe_crash(error))
        code = 1
    sys.exit(code or 0)
