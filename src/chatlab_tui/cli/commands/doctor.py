import asyncio
import shutil
import sys
import textwrap
import time

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli.cost_option import max_cost_option
from chatlab_tui.cli.output import say
from chatlab_tui.cli.terminal_checks import check_terminal
from chatlab_tui.core.errors import StoreError, ToolError
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.paths import config_file, database_file, log_file
from chatlab_tui.providers.checkup import Check, check_provider
from chatlab_tui.text import one_line, plural


@click.command("doctor")
@click.option("--live", is_flag=True, help="Also ask each provider for one tiny reply, which it may bill.")
@max_cost_option
def command(live: bool, max_cost: float | None) -> int:
    """Check each provider (key found, reachable, model exists), each MCP server and this terminal.

    Exits with 1 if something that you have set up does not work.
    """

    lab = Lab(max_cost=max_cost)
    width = max(map(len, [*lab.config.all_providers, *lab.config.tools]))
    checks = _show("config", [_config()], width) + _show("database", [_database(lab)], width)
    checks += _show("log", [_log()], width)
    say("")
    checks += asyncio.run(_providers(lab, live, width))
    say("")
    checks += _show("terminal", check_terminal(), width)
    failures = sum(check.state == "FAIL" for check in checks)
    say(f"\n{plural(failures, 'problem')} found." if failures else "\nNo problems found.")
    return int(failures > 0)


def _config() -> Check:

    path = config_file()
    return Check("ok", str(path)) if path.exists() else Check("-", f"none at {path}, and none is needed")


def _log() -> Check:
    path = log_file()
    if not path.exists():
        return Check("-", f"no internal error has been written to {path}")
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(path.stat().st_mtime))
    return Check("-", f"the last internal error was at {when}: {path}")


def _database(lab: Lab) -> Check:

    path = database_file()
    if not path.exists():
        return Check("-", f"none yet at {path}")
    try:
        lab.library.listing(1)
    except StoreError as error:
        return Check("FAIL", str(error))
    return Check("ok", str(path))


async def _providers(lab: Lab, live: bool, width: int) -> list[Check]:
    """All are checked at once, and each is shown as soon as those before it are."""

    gateway, config, checks = lab.models, lab.config, []
    budget = Budget(lab.cost_limit)
    try:
        tasks = {
            n: asyncio.create_task(check_provider(gateway, config, n, live, budget))
            for n in config.all_providers
        }
        servers = {name: asyncio.create_task(_server(lab, name)) for name in config.tools}
        for name, task in (*tasks.items(), *servers.items()):
            checks += _show(name, await task, width)
    finally:
        await asyncio.gather(gateway.close(), lab.close_tools())
    return checks


async def _server(lab: Lab, name: str) -> list[Check]:
    """It is started and asked for its tools. None is called."""
    try:
        tools = await lab.find_tools(name, "")
    except ToolError as error:
        return [Check("FAIL", str(error))]
    from chatlab_tui.tools.mcp_client import wire_name

    offered, allow = [tool.spec.name for tool in tools], lab.config.tools[name].allow
    free, names = sum(tool.allowed for tool in tools), ", ".join(n.removeprefix(f"{name}__") for n in offered)
    checks = [
        Check("ok", f"MCP server with {plural(len(tools), 'tool')}, {free} allowed without asking: {names}")
    ]
    return checks + [
        Check("warn", f'"{entry}" is under allow, but is none of its tools')
        for entry in ([allow] if isinstance(allow, str) else allow)
        if entry != "*" and wire_name(name, entry) not in offered
    ]


def _show(subject: str, checks: list[Check], width: int) -> list[Check]:

    columns = max(shutil.get_terminal_size().columns, 60) if sys.stdout.isatty() else 10_000
    for number, check in enumerate(checks):
        lead = f"{'' if number else one_line(subject):{width}}  {check.state:4}  "
        lines = textwrap.wrap(
            one_line(check.text), max(columns - len(lead), 30), break_long_words=False, break_on_hyphens=False
        )
        say(lead + f"\n{' ' * len(lead)}".join(lines))
    return checks
