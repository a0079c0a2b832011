"""The one table behind keys, slash commands, the palette and the help screen.

An action has the name of its function, with dashes. Users' configs hold these names, so they never change.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import get_args

from chatlab_tui.config.protocols import bundled_protocols
from chatlab_tui.config.scenarios import known_scenarios
from chatlab_tui.core.cast import Order, Rules
from chatlab_tui.formats.export import EXTENSIONS
from chatlab_tui.ui.actions import (
    attachments,
    branches,
    cast,
    directing,
    files,
    games,
    library,
    messages,
    runs,
    screen,
    talking,
    tools,
)
from chatlab_tui.ui.chat.screen import ChatScreen
from chatlab_tui.ui.keymap import Action, Scope
from chatlab_tui.ui.theme import THEMES

IN: Scope = "input"
ON: Scope = "transcript"
_AGENT_KEYS, _RULE_KEYS = list(cast.SETTINGS), list(Rules.__struct_fields__)


def _name(function: Callable[..., object]) -> str:
    return function.__name__.rstrip("_").replace("_", "-")


def _plain(
    run: Callable[[ChatScreen], Awaitable[None]], summary: str, keys: str = "", scope: Scope = "anywhere"
) -> Action[ChatScreen]:
    return Action(_name(run), lambda chat, _: run(chat), summary, keys, scope)


def _taking(
    run: Callable[[ChatScreen, str], Awaitable[None]],
    argument: str,
    summary: str,
    keys: str = "",
    scope: Scope = "anywhere",
    choices: Callable[[], Iterable[str]] = tuple,
) -> Action[ChatScreen]:
    return Action(_name(run), run, summary, keys, scope, argument, choices)


GROUPS = {
    "Talking": (
        _taking(talking.send, "[TEXT]", "Post the draft, if any; the chosen agent replies", "enter", IN),
        _taking(talking.post, "[TEXT]", "Post the draft, with no reply", "ctrl+s", IN),
        _taking(talking.all_, "[TEXT]", "Ask every agent at once, each blind to the others", "ctrl+l", IN),
        _taking(talking.whisper, "NAMES [TEXT]", "Say something to some agents only"),
        _taking(talking.note, "TEXT", "Add a note that no agent sees"),
        _taking(talking.as_, "AGENT TEXT", "Write a message as an agent"),
        _plain(directing.continue_, "Have a reply that was cut off go on"),
        _plain(talking.newline, "Start a new line", "ctrl+j", IN),
        _plain(talking.editor, "Write in $EDITOR", "ctrl+o", IN),
    ),
    "Attachments": (
        _taking(attachments.attach, "PATH", "Attach files, a folder or a pattern to the draft"),
        _taking(attachments.view, "[NAME]", "Open an attached file", "o", ON),
        _taking(attachments.unattach, "[NAME]", "Remove a file from the draft or its message"),
    ),
    "Messages": (
        _plain(messages.edit, "Edit the message", "e", ON),
        _plain(messages.delete, "Delete the message", "d delete", ON),
        _plain(messages.undo, "Undo your last change", "u", ON),
        _plain(messages.redo, "Redo it", "U", ON),
        _taking(messages.copy, "[FILE]", "Copy the message, or save it to a file", "y", ON),
        _taking(
            messages.code, "[NUMBER] [FILE]", "Copy one of its code blocks, or save it to a file", "c", ON
        ),
        _plain(messages.hide, "Hide the message from agents, or show it again", "x", ON),
        _plain(messages.pin, "Pin the message, so that trimming keeps it", "p", ON),
        _plain(messages.purge, "Erase the message's text and files for good"),
        _plain(messages.inspect, "Show what was sent for this reply", "i", ON),
        _taking(messages.preview, "[AGENT]", "Show what an agent would be sent next", "I", ON),
        _taking(messages.see_as, "[AGENT]", "Show the transcript as an agent knows it", "a", ON),
    ),
    "Branches": (
        _taking(branches.regenerate, "[AGENT|MODEL]", "Write another reply in its place", "r", ON),
        _taking(branches.regenerate_with, "AGENT|MODEL", "The same, with another agent or model", "R", ON),
        _plain(branches.branch, "Start a new branch after the message", "b", ON),
        _plain(branches.fork, "Edit the message into a new branch", "E", ON),
        _plain(branches.older, "Show the previous alternative", "left h", ON),
        _plain(branches.newer, "Show the next alternative", "right l", ON),
        _plain(branches.tree, "Show every branch, and jump anywhere", "t", ON),
        _plain(branches.what_if, "Rerun the next turns several times, side by side", "w", ON),
    ),
    "The cast": (
        _plain(cast.next_, "Choose the next agent", "ctrl+n"),
        _plain(cast.previous, "Choose the previous agent", "shift+tab"),
        _taking(cast.agent, "AGENT", "Choose an agent by name"),
        _plain(cast.settings, "Show or hide the agent's settings", "ctrl+t"),
        _taking(cast.add, "[NAME [MODEL]|FILE]", "Add an agent: new, saved, or from a file"),
        _taking(cast.cast_, "DESCRIPTION", "Have a model draft a premise and a cast"),
        _taking(cast.recruit, "NAME", "Add an agent from another conversation"),
        _taking(cast.remove, "[AGENT]", "Remove an agent; its messages stay"),
        _taking(cast.rename, "NAME", "Rename the chosen agent"),
        _taking(cast.model, "[MODEL]", "Change its model"),
        _taking(cast.system, "[TEXT]", "Change its system prompt"),
        _taking(cast.set_, "KEY [VALUE]", "Change any of its settings", choices=_AGENT_KEYS.copy),
        _taking(cast.mute, "[AGENT]", "Leave an agent out of runs, or take it back"),
        _taking(cast.move, "left|right", "Move its tab, and so its turn", choices=lambda: ("left", "right")),
        _taking(cast.premise, "[TEXT]", "Change what every agent is told"),
        _plain(library.connect, "Set up a model: embedded, a server or a key"),
    ),
    "Tools": (
        _taking(tools.tools, "[NAMES|none]", "Show or set the chosen agent's tools"),
        _taking(tools.folder, "[DIR|none]", "Let agents read the files in a folder"),
        _plain(tools.consent, "Answer the tool call that is waiting"),
        _plain(tools.revoke, "Have the tools that you allowed here ask again"),
    ),
    "Runs": (
        _taking(runs.run, "[TURNS]", "Let the agents talk, pause them, or resume", "ctrl+r"),
        _plain(runs.pause, "Pause the run after this reply"),
        _plain(runs.stop, "Stop now, and keep what has been written", "ctrl+g"),
        _taking(runs.order, "ORDER", "Set who speaks next in a run", choices=lambda: get_args(Order)),
        _plain(runs.seat, "Have runs wait for you once a round, or not"),
        _taking(runs.rules, "[KEY VALUE]", "Change the limits of runs", choices=_RULE_KEYS.copy),
        _plain(runs.cost, "Show tokens and cost by agent"),
        _plain(screen.detach, "Leave, and let the run go on"),
    ),
    "Directing and memory": (
        _taking(directing.direct, "[NAMES] TEXT", "Instruct agents for one turn, outside the chat"),
        _taking(directing.direct_always, "[NAMES] TEXT", "The same, for every turn from now on"),
        _taking(directing.undirect, "[AGENT]", "Withdraw directions"),
        _taking(directing.private, "[NAMES]", "Keep runs to some agents, unheard by the others"),
        _taking(directing.lore, "[KEYWORDS: TEXT]", "Add a fact that is sent when it comes up, or list them"),
        _plain(directing.memory, "Have agents get summaries of what they forget, or not"),
        _plain(directing.summary, "Sum up the conversation so far, for you"),
    ),
    "Councils and games": (
        _taking(games.council, "[TEXT]", "Have all answer blind, rank each other, and give a verdict"),
        _taking(games.merge, "[TEXT]", "Have the chosen agent merge the last blind answers"),
        _taking(
            games.protocol,
            "NAME [TEXT]",
            "Follow a protocol, bundled or from a file",
            choices=bundled_protocols,
        ),
        _taking(games.play, "[AGENT]", "Take an agent's seat in games, or give it back"),
        _plain(games.reveal, "While you play, see everything, or stop seeing it"),
    ),
    "Conversations and files": (
        _plain(library.browse, "List, search and open conversations", "f3"),
        _taking(
            library.new,
            "[SCENARIO]",
            "Start a conversation, blank or from a scenario",
            choices=known_scenarios,
        ),
        _plain(library.again, "Start a conversation with the same cast"),
        _taking(library.title, "TEXT", "Rename this conversation"),
        _taking(files.save, "[NAME|FILE]", "Keep the cast under a name, or save it to a file"),
        _taking(files.export, "FORMAT [FILE]", "Write this conversation to a file", choices=EXTENSIONS.keys),
        _taking(files.experiment, "[FILE]", "Save the cast and opening as an experiment"),
        _plain(library.results, "Browse the runs of experiments"),
    ),
    "The screen": (
        _plain(screen.history, "Go to the transcript", "tab", IN),
        _plain(screen.escape, "Stop, from the input bar", "escape", IN),
        _plain(screen.write, "Go back to the input bar", "tab escape", ON),
        _plain(screen.up, "Select the message above", "up k", ON),
        _plain(screen.down, "Select the message below", "down j", ON),
        _plain(screen.top, "Go to the first message", "home g", ON),
        _plain(screen.bottom, "Go to the last message, and follow", "end G", ON),
        _plain(screen.page_up, "Scroll up", "pageup"),
        _plain(screen.page_down, "Scroll down", "pagedown"),
        _taking(screen.find, "[TEXT]", "Find text in this conversation", "/", ON),
        _plain(screen.find_older, "Find it further up", "n", ON),
        _plain(screen.find_newer, "Find it further down", "N", ON),
        _plain(screen.command, "Type a command for the selected message", ":", ON),
        _plain(screen.raw, "Show raw text or Markdown", "f4"),
        _plain(screen.reasoning, "Unfold or fold reasoning, tool calls and summaries", "z", ON),
        _plain(screen.stats, "Show tokens, speed and cost under replies", "s", ON),
        _plain(screen.watch, "Hide or show the input area", "f2"),
        _plain(screen.panel, "Hide or show the side panel", "f8"),
        _taking(screen.theme, "[NAME]", "Change the theme", choices=lambda: (t.name for t in THEMES)),
        _plain(screen.palette, "Search all commands", "ctrl+p"),
        _plain(screen.help_, "List every key and command", "f1"),
        _plain(screen.interrupt, "Copy the selected text, or else stop", "ctrl+c"),
        _plain(screen.quit_, "Stop, save and quit", "ctrl+q"),
    ),
}
