"""What an action is, which keys lead to it, and how keys are spelled."""

import re
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from textual.keys import Keys, key_to_character

from chatlab_tui import paths
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.ui.compat.helpers import character_to_key

S = TypeVar("S")  # the screen that actions work on
Scope = Literal["input", "transcript", "anywhere"]
# "own seat" allows an action on the user's own agent, and "own message" on a message that they wrote.
Permission = Literal["no", "yes", "own seat", "own message"]
_SHORT_NAMES = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc"}
_ALIASES = {"esc": "escape", "return": "enter", "pgup": "pageup", "pgdn": "pagedown", "del": "delete"}
_NAMED_KEYS = [member.value for member in Keys]
_SAME_AS = {"ctrl+m": "Enter", "ctrl+i": "Tab", "ctrl+h": "Backspace"}
_WORD_GAP_SECONDS = 1.0  # after a longer pause, earlier letters are not taken for the start of a sentence
_MOVES = ("up", "down")
# Commands of earlier versions, each with what to type now.
MERGED = {
    "again": "new --same",
    "cast": "add --draft",
    "direct-always": "direct --always",
    "experiment": "save --experiment",
    "memory": "rules memory summary",
    "merge": "all --merge",
    "move": "agent --move",
    "order": "rules order ORDER",
    "pause": "run",
    "purge": "delete --purge",
    "recruit": "add --reuse",
    "regenerate-with": "regenerate AGENT|MODEL",
    "rename": "set name NAME",
    "revoke": "consent --revoke",
    "seat": "rules human_seat true",
    "unattach": "attach --remove",
    "undirect": "direct --clear",
}


@dataclass(frozen=True)
class Action(Generic[S]):
    name: str  # of its slash command, and under [keys] in the config
    run: Callable[[S, str], Awaitable[None]]
    summary: str
    argument: str = ""  # in brackets if it can be left out
    keys: str = ""
    scope: Scope = "anywhere"
    choices: Callable[[], Iterable[str]] = tuple
    player: Permission = "no"  # for anyone from whom a game's secrets are hidden
    key_only: bool = False  # menus leave it out, but its name can be typed where a terminal takes the key
    harmless: bool = (
        False  # whatever is typed after it, nothing changes or is spent; so its letter acts at once
    )

    @property
    def is_listed(self) -> bool:
        """Whether completion and the palette list it. An option is offered only after its command."""
        return not self.key_only and " --" not in self.name

    @property
    def needs_argument(self) -> bool:
        return bool(self.argument) and not re.fullmatch(r"(\[.*\] ?)+", self.argument)


def _parse_key(written: str) -> str:
    """Turn a key as the config may spell it into Textual's spelling."""
    if len(written) == 1:
        return character_to_key(written)
    key = re.sub(r"\s*[+-]\s*", "+", written.strip().lower()).replace("control+", "ctrl+")
    key = _ALIASES.get(key, key)
    if key in _SAME_AS:
        raise InputError(f'terminals send "{written}" as {_SAME_AS[key]}. Choose another key.')
    base = re.sub(r"^((ctrl|alt|shift)\+)+", "", key)
    if base not in _NAMED_KEYS and len(base) != 1:
        raise InputError(f'"{written}" is not a key. {did_you_mean(key, _NAMED_KEYS).partition("Choose")[0]}')
    return key


class Keymap(Generic[S]):
    """The actions' keys with the config's `[keys]` on top. A remapped key loses its default action."""

    def __init__(
        self, groups: Mapping[str, Sequence[Action[S]]], remapped: Mapping[str, str | tuple[str, ...]]
    ) -> None:
        self.groups = groups  # by heading
        self.by_name = {action.name: action for actions in groups.values() for action in actions}
        self._remapped = set(remapped)
        self._actions: dict[tuple[str, Scope], Action[S]] = {}
        for action in self.by_name.values():
            if action.name not in remapped:
                for key in action.keys.split():
                    self._actions[_parse_key(key), action.scope] = action
        for name, keys in remapped.items():
            try:
                self._remap(name, (keys,) if isinstance(keys, str) else keys)
            except InputError as error:
                raise InputError(f"{paths.config_file()}: keys.{name}: {error}".strip()) from None

    def _remap(self, name: str, keys: Iterable[str]) -> None:
        if name not in self.by_name and name in MERGED:
            replacement = MERGED[name]
            action_name = replacement if replacement in self.by_name else replacement.split()[0]
            raise InputError(f'that command is now /{replacement}. Give the key to "{action_name}" instead.')
        if name not in self.by_name:
            raise InputError(f"there is no such action. {did_you_mean(name, self.by_name)}")
        for key in keys:
            if key:
                self._assign(_parse_key(key), self.by_name[name])

    def _assign(self, key: str, action: Action[S]) -> None:
        scope = action.scope
        character = key_to_character(key)
        if character is not None and character.isprintable():
            if scope == "input":
                raise InputError(
                    f'"{character}" could no longer be typed. Use a key such as "ctrl+y" or "f5".'
                )
            scope = "transcript"  # in the input bar it is still typed
        for other_key, other_scope in list(self._actions):
            overlaps = scope == other_scope or "anywhere" in (scope, other_scope)
            if other_key == key and overlaps:
                other = self._actions.pop((other_key, other_scope))
                if other.name in self._remapped and other is not action:
                    raise InputError(f'"{key}" is also given to {other.name}.')
        self._actions[key, scope] = action

    def action(self, key: str, scope: Scope) -> Action[S] | None:
        return self._actions.get((key, scope)) or self._actions.get((key, "anywhere"))

    def listed(self) -> list[tuple[str, Action[S]]]:
        """The commands that menus list, each with the heading of its group."""
        return [
            (heading, action)
            for heading, actions in self.groups.items()
            for action in actions
            if action.is_listed
        ]

    def options_of(self, command: Action[S]) -> dict[str, Action[S]]:
        """The variants of a command, by their options, such as "--purge"."""
        start = f"{command.name} --"
        return {name.split()[1]: action for name, action in self.by_name.items() if name.startswith(start)}

    def names_of(self, action_name: str) -> list[str]:
        """The action's keys, as the user reads them."""
        return [_key_name(key) for (key, _), action in self._actions.items() if action.name == action_name]

    def name_of(self, action_name: str) -> str:
        """The action's first key, or its slash command if it has none."""
        names = self.names_of(action_name)
        return names[0] if names else f"/{action_name}"

    def short_name_of(self, action_name: str) -> str:
        """`name_of` for the hint bar, such as "^r"."""
        name = self.name_of(action_name)
        return name if len(name) == 1 else name.lower().replace("ctrl+", "^")


class HeldLetters:
    """A letter whose action is not `harmless` waits for Enter. If more letters come instead, all are text."""

    def __init__(self) -> None:
        self.waiting: Action[Any] | None = None
        self.typed = ""  # the letters so far, for the input bar if they turn out to be text
        self.after_click = False  # one who has clicked may not know that letters act, so every letter waits
        self._has_only_moved = True
        self._typed_at = 0.0

    def add(self, letter: str, action: Action[Any] | None) -> bool:
        """Take a letter and the action that it stands for, and return whether the user is writing text."""
        now = time.monotonic()
        if self.waiting is None and now - self._typed_at > _WORD_GAP_SECONDS:
            self.typed = ""
            self._has_only_moved = True
        self._typed_at = now
        self.typed += letter
        if action is None or self.waiting:
            self.waiting = None
            self._has_only_moved = False
            return True
        must_wait = self.after_click or not action.harmless
        if must_wait and not self._has_only_moved:  # or a word such as "cd", and Enter, would delete
            return True
        if must_wait:
            self.waiting = action
        elif action.name not in _MOVES:
            self._has_only_moved = False
        return False

    def reset(self, after_click: bool = False) -> None:
        self.waiting = None
        self.typed = ""
        self.after_click = after_click
        self._has_only_moved = True


def _key_name(key: str) -> str:
    character = key_to_character(key)
    if character and character.isprintable() and character != " ":
        return character
    if key in _SHORT_NAMES:
        return _SHORT_NAMES[key]
    return key.title().replace("Pageup", "PageUp").replace("Pagedown", "PageDown")
