"""The one table behind keys, slash commands, the palette and the help screen."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal, get_args

from textual.keys import Keys, _character_to_key, key_to_character

from chatlab_tui import paths
from chatlab_tui.config.agents import AgentSpec
from chatlab_tui.config.scenarios import bundled
from chatlab_tui.core.cast import Order, Rules
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.formats.export import EXTENSIONS

if TYPE_CHECKING:
    from chatlab_tui.ui.chat.screen import ChatScreen

Scope = Literal["input", "transcript", "anywhere"]


@dataclass(frozen=True)
class Action:
    """`/name`, done by the function `name` (with underscores) in this package's `module`."""

    module: str
    name: str
    summary: str
    keys: str = ""
    argument: str = ""  # in brackets if it can be left out
    scope: Scope = "anywhere"
    choices: Callable[[], Iterable[str]] = tuple

    @property
    def needs_argument(self) -> bool:
        return bool(self.argument) and not self.argument.startswith("[")

    async def run(self, chat: "ChatScreen", argument: str) -> None:
        if argument and not self.argument:
            raise InputError(f"/{self.name} takes nothing after it.")
        if self.needs_argument and not argument:
            import_module(f"{__package__}.screen").ask_for_command(chat, f"/{self.name} ")
            return
        functions = vars(import_module(f"{__package__}.{self.module}"))
        name = self.name.replace("-", "_")
        function = functions.get(f"{name}_") or functions[name]  # `as_`, `next_`: Python has the plain name
        await (function(chat, argument) if self.argument else function(chat))


GROUPS = {
    "talking": "Talking",
    "messages": "Messages",
    "branches": "Branches",
    "cast": "The cast",
    "runs": "Runs",
    "library": "Conversations and files",
    "screen": "The screen",
}
IN: Scope = "input"
ON: Scope = "transcript"

ACTIONS = (
    Action("talking", "send", "Post the draft, if any; the chosen agent replies", "enter", "[TEXT]", IN),
    Action("talking", "post", "Post the draft, with no reply", "ctrl+s", "[TEXT]", IN),
    Action("talking", "all", "Ask every agent at once, each blind to the others", "ctrl+l", "[TEXT]", IN),
    Action("talking", "whisper", "Say something to some agents only", "", "NAMES [TEXT]"),
    Action("talking", "note", "Add a note that no agent sees", "", "TEXT"),
    Action("talking", "as", "Write a message as an agent", "", "AGENT TEXT"),
    Action("talking", "newline", "Start a new line", "ctrl+j", "", IN),
    Action("talking", "editor", "Write in $EDITOR", "ctrl+o", "", IN),
    Action("messages", "edit", "Edit the message", "e", "", ON),
    Action("messages", "delete", "Delete the message", "d delete", "", ON),
    Action("messages", "undo", "Undo your last change", "u", "", ON),
    Action("messages", "redo", "Redo it", "U", "", ON),
    Action("messages", "copy", "Copy the message, or save it to a file", "y", "[FILE]", ON),
    Action("messages", "hide", "Hide the message from agents, or show it again", "x", "", ON),
    Action("messages", "pin", "Pin the message, so that trimming keeps it", "p", "", ON),
    Action("messages", "purge", "Erase the message's text for good"),
    Action("messages", "inspect", "Show what was sent for this reply", "i", "", ON),
    Action("messages", "preview", "Show what an agent would be sent next", "I", "[AGENT]", ON),
    Action("messages", "see-as", "Show the transcript as an agent knows it", "a", "[AGENT]", ON),
    Action("branches", "regenerate", "Write another reply in its place", "r", "[AGENT|MODEL]", ON),
    Action("branches", "regenerate-with", "The same, with another agent or model", "R", "AGENT|MODEL", ON),
    Action("branches", "branch", "Start a new branch after the message", "b", "", ON),
    Action("branches", "fork", "Edit the message into a new branch", "E", "", ON),
    Action("branches", "older", "Show the previous alternative", "left h", "", ON),
    Action("branches", "newer", "Show the next alternative", "right l", "", ON),
    Action("branches", "tree", "Show every branch, and jump anywhere", "t", "", ON),
    Action("branches", "what-if", "Rerun the next turns several times, side by side", "w", "", ON),
    Action("cast", "next", "Choose the next agent", "ctrl+n"),
    Action("cast", "previous", "Choose the previous agent", "shift+tab"),
    Action("cast", "agent", "Choose an agent by name", "", "AGENT"),
    Action("cast", "settings", "Show or hide the agent's settings", "ctrl+t"),
    Action("cast", "add", "Add an agent, new or from a character card", "", "[NAME|FILE]"),
    Action("cast", "recruit", "Add an agent from another conversation", "", "NAME"),
    Action("cast", "remove", "Remove an agent; its messages stay", "", "[AGENT]"),
    Action("cast", "rename", "Rename the chosen agent", "", "NAME"),
    Action("cast", "model", "Change its model", "", "[MODEL]"),
    Action("cast", "system", "Change its system prompt", "", "[TEXT]"),
    Action(
        "cast",
        "set",
        "Change any of its settings",
        "",
        "KEY [VALUE]",
        choices=lambda: AgentSpec.__struct_fields__,
    ),
    Action("cast", "mute", "Leave an agent out of runs, or take it back", "", "[AGENT]"),
    Action(
        "cast", "move", "Move its tab, and so its turn", "", "left|right", choices=lambda: ("left", "right")
    ),
    Action("cast", "premise", "Change what every agent is told", "", "[TEXT]"),
    Action("cast", "connect", "Set up a model: embedded, a server or a key"),
    Action("runs", "run", "Let the agents talk, pause them, or go on", "ctrl+r", "[TURNS]"),
    Action("runs", "pause", "Hold the run after this reply"),
    Action("runs", "stop", "Stop now, and keep what came", "ctrl+g"),
    Action("runs", "order", "Set who speaks next in a run", "", "ORDER", choices=lambda: get_args(Order)),
    Action("runs", "seat", "Have runs wait for you once a round, or not"),
    Action(
        "runs",
        "rules",
        "Change the limits of runs",
        "",
        "[KEY VALUE]",
        choices=lambda: Rules.__struct_fields__,
    ),
    Action("runs", "cost", "Show tokens and cost by agent"),
    Action("runs", "detach", "Leave, and let the run go on"),
    Action("library", "browse", "List, search and open conversations", "f3"),
    Action(
        "library", "new", "Start a conversation, blank or from a scenario", "", "[SCENARIO]", choices=bundled
    ),
    Action("library", "title", "Rename this conversation", "", "TEXT"),
    Action("library", "save", "Save the cast as a scenario", "", "[FILE]"),
    Action(
        "library",
        "export",
        "Write this conversation to a file",
        "",
        "FORMAT [FILE]",
        choices=lambda: EXTENSIONS,
    ),
    Action("library", "experiment", "Save the cast and opening as an experiment", "", "[FILE]"),
    Action("library", "results", "Browse the runs of experiments"),
    Action("screen", "history", "Go to the transcript", "tab", "", IN),
    Action("screen", "escape", "Stop, from the input bar", "escape", "", IN),
    Action("screen", "write", "Go back to the input bar", "tab escape", "", ON),
    Action("screen", "up", "Select the message above", "up k", "", ON),
    Action("screen", "down", "Select the message below", "down j", "", ON),
    Action("screen", "top", "Go to the first message", "home g", "", ON),
    Action("screen", "bottom", "Go to the last message, and follow", "end G", "", ON),
    Action("screen", "page-up", "Scroll up", "pageup"),
    Action("screen", "page-down", "Scroll down", "pagedown"),
    Action("screen", "find", "Find text in this conversation", "/", "[TEXT]", ON),
    Action("screen", "find-older", "Find it further up", "n", "", ON),
    Action("screen", "find-newer", "Find it further down", "N", "", ON),
    Action("screen", "command", "Type a command for the selected message", ":", "", ON),
    Action("screen", "raw", "Show raw text or Markdown", "f4"),
    Action("screen", "reasoning", "Unfold or fold reasoning", "z", "", ON),
    Action("screen", "stats", "Show tokens, speed and cost under replies", "s", "", ON),
    Action("screen", "watch", "Hide or show the input area", "f2"),
    Action(
        "screen", "theme", "Change the theme", "", "[NAME]", choices=lambda: ("dark", "light", "terminal")
    ),
    Action("screen", "palette", "Search all commands", "ctrl+p"),
    Action("screen", "help", "List every key and command", "f1"),
    Action("screen", "interrupt", "Copy the selected text, or else stop", "ctrl+c"),
    Action("screen", "quit", "Stop, save and quit", "ctrl+q"),
)
BY_NAME = {action.name: action for action in ACTIONS}
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "escape": "Esc"}
_ALIASES = {"esc": "escape", "return": "enter", "pgup": "pageup", "pgdn": "pagedown", "del": "delete"}
_SAME_AS = {"ctrl+m": "Enter", "ctrl+i": "Tab", "ctrl+h": "Backspace"}


def _key(written: str) -> str:
    """A key as the config may spell it, in Textual's spelling."""
    if len(written) == 1:
        return _character_to_key(written)
    key = re.sub(r"\s*[+-]\s*", "+", written.strip().lower()).replace("control+", "ctrl+")
    key = _ALIASES.get(key, key)
    known = [member.value for member in Keys]
    if key in _SAME_AS:
        raise InputError(f'terminals send "{written}" as {_SAME_AS[key]}. Choose another key.')
    base = re.sub(r"^((ctrl|alt|shift)\+)+", "", key)
    if base not in known and len(base) != 1:
        raise InputError(f'"{written}" is not a key. {did_you_mean(key, known).partition("Choose")[0]}')
    return key


class Keymap:
    """The table's keys with the config's `[keys]` on top. A key that is given away leaves its action."""

    def __init__(self, remapped: Mapping[str, str | tuple[str, ...]] | None = None) -> None:
        self._actions = {(_key(key), a.scope): a for a in ACTIONS for key in a.keys.split()}
        remapped = remapped or {}
        self._actions = {place: a for place, a in self._actions.items() if a.name not in remapped}
        for name, keys in remapped.items():
            try:
                if name not in BY_NAME:
                    raise InputError(f"there is no such action. {did_you_mean(name, BY_NAME)}")
                for key in filter(None, (keys,) if isinstance(keys, str) else keys):
                    self._assign(_key(key), BY_NAME[name], remapped)
            except InputError as error:
                raise InputError(f"{paths.config_file()}: keys.{name}: {error}".strip()) from None

    def _assign(self, key: str, action: Action, remapped: Mapping[str, object]) -> None:
        character = key_to_character(key)
        types = character is not None and character.isprintable()
        if types and action.scope == "input":
            raise InputError(f'"{character}" could no longer be typed. Use a key such as "ctrl+y" or "f5".')
        scope = "transcript" if types else action.scope
        for place in [
            p for p in self._actions if p[0] == key and (scope in (p[1], "anywhere") or p[1] == "anywhere")
        ]:
            if (other := self._actions.pop(place)).name in remapped and other is not action:
                raise InputError(f'"{key}" is also given to {other.name}.')
        self._actions[key, scope] = action

    def action(self, key: str, scope: Scope) -> Action | None:
        return self._actions.get((key, scope)) or self._actions.get((key, "anywhere"))

    def names_of(self, action_name: str) -> list[str]:
        return [_spelled(key) for (key, _), action in self._actions.items() if action.name == action_name]

    def name_of(self, action_name: str) -> str:
        return next(iter(self.names_of(action_name)), f"/{action_name}")

    def short_name_of(self, action_name: str) -> str:
        name = self.name_of(action_name)
        return name if len(name) == 1 else name.lower().replace("ctrl+", "^")


def _spelled(key: str) -> str:
    character = key_to_character(key)
    if character and character.isprintable() and character != " ":
        return character
    return _ARROWS.get(key) or key.title().replace("Pageup", "PageUp").replace("Pagedown", "PageDown")
