"""Protocols in files: a scenario's own phases, a file that holds only a protocol, and the bundled ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from chatlab_tui.config.toml_files import find_file, located, read_toml
from chatlab_tui.config.toml_shapes import typed
from chatlab_tui.core.cast import Rules
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.game_types import GameProtocol, Phase, Player, RoundCount
from chatlab_tui.core.history.changes import plain

BUNDLED = Path(__file__).parent.parent / "scenarios" / "protocols"


class ProtocolKeys(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The keys of a protocol's `[run]`. A scenario that names the protocol can override each of them."""

    rounds: RoundCount | None = None
    referee: str = ""
    options: dict[str, Any] = {}
    drop_failed: bool | None = None
    output: str = ""


class RunTable(Rules, frozen=True, omit_defaults=True, kw_only=True):
    """A scenario's `[run]`."""

    protocol: str = ""
    rounds: RoundCount | None = None
    referee: str = ""
    options: dict[str, Any] = msgspec.field(default_factory=dict)
    drop_failed: bool | None = None
    output: str = ""

    @property
    def rules(self) -> Rules:
        return msgspec.convert(asdict(self), Rules)


class _ProtocolFile(Struct, frozen=True, kw_only=True):
    description: str = ""
    phases: tuple[Phase, ...] = ()
    run: ProtocolKeys = ProtocolKeys()


def bundled_protocols() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUNDLED.glob("*.toml"))}


def _with_keys(protocol: GameProtocol, keys: ProtocolKeys | RunTable) -> GameProtocol:
    with located("run.options"):
        try:
            options = plain(keys.options)
        except (RecursionError, OverflowError, msgspec.MsgspecError):
            raise InputError("they are nested too deeply, or hold too large a number.") from None
    return replace(
        protocol,
        rounds=keys.rounds or protocol.rounds,
        referee=keys.referee or protocol.referee,
        options=protocol.options | options,
        drop_failed=protocol.drop_failed if keys.drop_failed is None else keys.drop_failed,
        output=keys.output or protocol.output,
    )


def bundled_protocol(name: str) -> GameProtocol:
    """Return the bundled protocol, even if a file in the working folder has that name."""
    return _read(bundled_protocols()[name], None)


def load_protocol(name: str, players: Sequence[Player] | None = None) -> GameProtocol:
    """Return the protocol in the user's own file, or else the bundled one of this name."""
    path = find_file(name, bundled_protocols(), "protocol")
    return _read(path, players)


def _read(path: Path, players: Sequence[Player] | None) -> GameProtocol:
    from chatlab_tui.core.games.checks import check_protocol

    data = read_toml(path)
    with located(path):
        if "agents" in data:
            raise InputError("this is a scenario. A protocol's file holds only [[phases]] and [run].")
        file = typed(data, _ProtocolFile)
        protocol = _with_keys(GameProtocol(name=path.stem, phases=file.phases), file.run)
        check_protocol(protocol, players)
    return protocol


def protocol_of(
    phases: tuple[Phase, ...], run: RunTable, players: Sequence[Player], folder: Path
) -> GameProtocol | None:
    """Return a scenario's protocol, or None for a plain run. It may name a file in its own `folder`."""
    from chatlab_tui.core.games.checks import check_protocol

    if run.protocol:
        if phases or run.referee:
            raise InputError("run.protocol: give only one of protocol, referee and [[phases]].")
        with located("run.protocol"):
            protocol = _read(_named_by_scenario(run.protocol, folder), players)
    elif phases or run.referee:
        protocol = GameProtocol(phases=phases)
    else:
        _refuse_protocol_keys(run)
        return None
    _refuse_turn_order_keys(run)
    protocol = _with_keys(protocol, run)
    check_protocol(protocol, players)
    return protocol


def _refuse_protocol_keys(run: RunTable) -> None:
    for key in ProtocolKeys.__struct_fields__:
        if getattr(run, key):
            raise InputError(
                f"run.{key}: this needs [[phases]], a protocol or a referee. A plain run counts turns."
            )


def _refuse_turn_order_keys(run: RunTable) -> None:
    defaults = RunTable()
    for key in ("blind_rounds", "human_seat", "order"):
        if getattr(run, key) != getattr(defaults, key):
            raise InputError(f"run.{key}: the protocol says who speaks, so this would do nothing. Remove it.")


def _named_by_scenario(name: str, folder: Path) -> Path:
    known = bundled_protocols()
    if name in known:
        return known[name]
    if not name.endswith(".toml"):
        raise InputError(f'"{name}" is no bundled protocol, and no .toml file. {did_you_mean(name, known)}')
    from chatlab_tui.files.finding import path_within

    return path_within(name, folder)
