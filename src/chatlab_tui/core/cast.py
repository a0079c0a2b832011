"""Who is in a conversation, and the rules by which it runs."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.game_types import GameProtocol
from chatlab_tui.core.tool_types import FILES, Access

View = Literal["group", "direct", "script"]
Order = Literal["round-robin", "random", "mention", "moderator", "parallel"]
Memory = Literal["trim", "summary"]
Count = Annotated[int, Meta(ge=0, le=10**9)]
Tokens = Annotated[int, Meta(ge=1, le=10**9)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Temperature = Annotated[float, Meta(ge=0, le=10)]

AGENT_COLORS = ("blue", "orange", "green", "purple", "cyan", "red", "yellow", "pink")
HUMAN_COLORS = ("grey", "pink", "yellow", "red", "cyan", "purple", "green", "orange")
COLORS = (*AGENT_COLORS, "grey")
MAX_NAME = 100

DEFAULT_TURNS = 10
NO_LIMIT = 10**9  # turns
# Request fields, without case or underscores, that would replace the model or the messages, break the
# stream, or have the server fetch or run something.
_RESERVED_EXTRA = frozenset(
    {"model", "models", "messages", "contents", "input", "prompt", "system", "systeminstruction"}
    | {"instructions", "cachedcontent", "chattemplate", "stream", "n", "tools", "mcpservers"}
)


class Fact(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A `[[lore]]` table: a text that is sent only when the recent turns hold one of its keys."""

    keys: tuple[str, ...] = ()  # with none, it is always sent
    text: str


@dataclass(frozen=True)
class Setting:
    """What a field of `AgentSettings` says of itself, beyond its type. All of it is optional."""

    label: str = ""  # in the form; by default, the field's name
    hint: str = "default"  # what the form shows while the field is empty
    choices: tuple[str, ...] = ()  # values to offer, where the type does not list them
    wide: bool = False  # takes two places in the form
    typed: bool = True  # False: only a file can set it, not the form or /set
    is_model: bool = False  # names a model, so it is checked, and shared files may not name just any


class AgentSettings(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a user can set for an agent, and the one place to add such a setting.

    This is the `[[agents]]` table of the config and of scenarios. The stored `Speaker`, the form (in this
    order), `/set` and the scenario export all derive from it.
    """

    name: Annotated[str, Setting(hint="")]
    model: Annotated[str, Setting(hint="Enter opens the list", wide=True, is_model=True)] = ""
    system: Annotated[str, Setting("Prompt", "Who this agent is, and how it should speak")] = ""
    view: View | None = None  # None: the provider's default
    color: Annotated[str, Setting("Colour", choices=COLORS)] = ""
    muted: bool = False
    temperature: Annotated[Temperature | None, Setting("Temp.")] = None
    max_tokens: Tokens | None = None
    effort: str | None = None
    context_tokens: Annotated[Tokens | None, Setting("Context", "auto")] = None
    extra: Annotated[dict[str, Any], Setting(hint="none, or such as: top_p = 0.9", wide=True)] = {}
    role: Annotated[str, Setting(hint="none")] = ""  # by which a protocol may call on it
    tools: Annotated[tuple[str, ...], Setting(hint="none, or such as: files, web", wide=True)] = ()
    memory: Memory | None = None  # None: as the rules say
    memory_model: Annotated[str, Setting("Summariser", "as the rules say", wide=True, is_model=True)] = ""
    lore: Annotated[tuple[Fact, ...], Setting(typed=False)] = ()

    @property
    def models(self) -> dict[str, str]:
        """The models that these settings name, by the name of the setting."""
        return {name: getattr(self, name) for name in MODEL_SETTINGS if getattr(self, name)}


def _described_settings() -> dict[str, Setting]:
    described = {}
    for name, annotation in AgentSettings.__annotations__.items():
        marks = [mark for mark in get_args(annotation) if isinstance(mark, Setting)]
        described[name] = marks[0] if marks else Setting()
    return described


AGENT_SETTINGS = _described_settings()
MODEL_SETTINGS = tuple(name for name, setting in AGENT_SETTINGS.items() if setting.is_model)
TYPED_SETTINGS = tuple(name for name, setting in AGENT_SETTINGS.items() if setting.typed)


class Speaker(AgentSettings, frozen=True, omit_defaults=True, kw_only=True):
    """An agent or a human in one conversation. Messages point at the id, so a name can change freely."""

    id: str
    color: str
    rank: int = 0
    human: bool = False
    removed: bool = False  # kept, because its past turns still need a name
    referee: bool = False  # speaks for a game's rules, and is no part of the cast
    player: str = ""  # the human who holds this agent's seat in games
    model_stands_in: bool = False  # that human has left, and the model plays until they come back

    @property
    def waits_for_person(self) -> bool:
        """Whether a game waits for a person's answer at this seat, and does not ask its model."""
        return bool(self.player) and not self.model_stands_in

    @property
    def settings(self) -> AgentSettings:
        """The agent without its place in this conversation, to be saved or used in another."""
        return AgentSettings(**{name: getattr(self, name) for name in AGENT_SETTINGS})


class Rules(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The `[run]` table."""

    turns: Count | None = None  # by default DEFAULT_TURNS, or in a game no limit
    order: Order = "round-robin"
    max_cost: Amount | None = None
    max_seconds: Amount | None = None
    stop_phrases: tuple[str, ...] = ()
    stop_on_loop: bool = True
    pause_seconds: Amount = 0
    seed: int | None = None
    moderator: str = ""  # the model that chooses; by default the first agent's
    blind_rounds: Count = 0  # rounds that a run starts with, whatever its order
    human_seat: bool = False
    seat_wait_seconds: Amount = 30  # before a model takes over from a player who has left

    memory: Memory = "trim"
    memory_model: str = ""  # by default, each agent's own
    private: tuple[str, ...] = ()  # names: only these speak, and only they hear it


class Setup(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Everything about a conversation but its messages."""

    title: str = ""
    access: Access = Access()
    premise: str = ""
    lore: tuple[Fact, ...] = ()  # for every agent
    speakers: tuple[Speaker, ...] = ()
    rules: Rules = Rules()
    # Set by `ask`: while one agent is alone with one person, it is sent only what was typed.
    direct_when_alone: bool = False

    protocol: GameProtocol | None = None  # with one, a run plays a game

    @property
    def turns(self) -> int:
        """Of a run that is given no number."""
        default = NO_LIMIT if self.protocol else DEFAULT_TURNS
        return default if self.rules.turns is None else self.rules.turns

    @property
    def present(self) -> list[Speaker]:
        return sorted((s for s in self.speakers if not (s.removed or s.referee)), key=lambda s: s.rank)

    @property
    def agents(self) -> list[Speaker]:
        return [s for s in self.present if not s.human]

    @property
    def unmuted(self) -> list[Speaker]:
        return [agent for agent in self.agents if not agent.muted]

    @property
    def labels(self) -> dict[str, str]:
        """Names by id. Someone who left is told apart from a newcomer of the same name."""
        return {
            s.id: f"{s.name} (left)" if s.removed and self.find(s.name) else s.name for s in self.speakers
        }

    @property
    def distinct_names(self) -> dict[str, str]:
        """`labels`, with several who left under one name told apart too."""
        if not any(speaker.removed for speaker in self.speakers):
            return {speaker.id: speaker.name for speaker in self.speakers}
        names = {}
        taken = {_comparable(speaker.name) for speaker in self.present}
        for speaker in self.speakers:
            name = _unused_name(speaker.name, taken) if speaker.removed else speaker.name
            names[speaker.id] = name
            taken.add(_comparable(name))
        return names

    def memory_model(self, agent: Speaker) -> str:
        """The model that writes this agent's summaries. Empty if it has none."""
        if (agent.memory or self.rules.memory) != "summary":
            return ""
        return agent.memory_model or self.rules.memory_model or agent.model

    def speaker(self, speaker_id: str) -> Speaker:
        for speaker in self.speakers:
            if speaker.id == speaker_id:
                return speaker
        raise InputError(f"This conversation has no speaker with the id {speaker_id}.")

    def find(self, name: str) -> Speaker | None:
        wanted = _comparable(name)
        return next((s for s in self.present if _comparable(s.name) == wanted), None)

    def named(self, name: str) -> Speaker:
        """By the whole name, or by a first word that only one name has."""
        if speaker := self.find(name) or _short_names(self.present).get(_comparable(name)):
            return speaker
        hint = did_you_mean(name, (s.name for s in self.present))
        raise InputError(f'Nobody here is called "{name}". {hint}'.strip())

    def newcomer(self, name: str, **fields: Any) -> Speaker:
        """A checked speaker with a fresh id, the last place and the least used colour."""
        palette = HUMAN_COLORS if fields.get("human") else AGENT_COLORS
        in_use = [s.color for s in self.present]
        fields["color"] = fields.get("color") or min(palette, key=in_use.count)
        taken = {s.id for s in self.speakers}
        fresh = next(f"s{n}" for n in range(1, len(taken) + 2) if f"s{n}" not in taken)
        rank = max((s.rank for s in self.speakers), default=0) + 1
        speaker = Speaker(id=fresh, name=name.strip(), rank=rank, **fields)
        self.check(speaker)
        return speaker

    def including(self, speaker: Speaker) -> "Setup":
        """This setup with `speaker` added, or in place of the one with its id."""
        by_id = {s.id: s for s in self.speakers} | {speaker.id: speaker}
        return replace(self, speakers=tuple(by_id.values()))

    def check(self, speaker: Speaker) -> None:
        """Refuse a speaker who could not stand in this cast."""
        if not speaker.name.strip() or len(speaker.name) > MAX_NAME or "\n" in speaker.name:
            raise InputError(f"A name needs 1 to {MAX_NAME} characters, on one line.")
        taken = {_comparable(other.name) for other in self.present if other.id != speaker.id}
        if not (speaker.removed or speaker.referee) and _comparable(speaker.name) in taken:
            raise InputError(f'There is already someone called "{speaker.name}". Choose another name.')
        if speaker.color not in COLORS and not re.fullmatch("#[0-9a-fA-F]{6}", speaker.color):
            hint = did_you_mean(speaker.color, COLORS)
            raise InputError(f'"{speaker.color}" is not a colour. {hint} A value like "#ff8800" also works.')
        for model in speaker.models.values():
            split_model(model)
        check_extra(speaker.extra)


def check_extra(extra: dict[str, Any]) -> None:
    for key in extra:
        if key.lower().replace("_", "") in _RESERVED_EXTRA:
            raise InputError(f'"extra" cannot set "{key}". Remove it.')


def _comparable(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _unused_name(name: str, taken: set[str]) -> str:
    """For a speaker who has left: "Ann", or else "Ann (left)", "Ann (left 2)" and so on."""
    if _comparable(name) not in taken:
        return name
    candidate = f"{name[:60]} (left)"
    number = 1
    while _comparable(candidate) in taken:
        number += 1
        candidate = f"{name[:60]} (left {number})"
    return candidate


def _short_names(speakers: list[Speaker]) -> dict[str, Speaker]:
    words = [_comparable(speaker.name).partition(" ")[0] for speaker in speakers]
    return {word: speaker for word, speaker in zip(words, speakers, strict=True) if words.count(word) == 1}


def split_model(model: str) -> tuple[str, str]:
    """The provider's name and the model's id, which may hold slashes itself."""
    provider, _, model_id = model.partition("/")
    if not provider or not model_id:
        raise InputError(f'The model "{model}" must be written as provider/model, such as "ollama/phi4".')
    return provider, model_id


def mentions(text: str, speakers: Iterable[Speaker], sign: str = "") -> list[Speaker]:
    """The speakers whom `text` names (after `sign`), in order. The longest name wins at each place."""
    speakers = list(speakers)
    known = _short_names(speakers) if sign else {}
    known |= {speaker.name: speaker for speaker in speakers}
    by_length = sorted(known, key=len, reverse=True)
    if not by_length:
        return []
    names = "|".join(f"({re.escape(name)})" for name in by_length)
    # Scripts without spaces have no word boundary to look for.
    letter = "[0-9A-Za-z\u00c0-\u052f]"
    ending = r"(?!\.[A-Za-z]{1,5}\b|/\w)" if sign else ""  # @claude.md is a file
    found = re.finditer(f"(?<!{letter}){re.escape(sign)}(?:{names})(?!{letter}){ending}", text, re.IGNORECASE)
    return [known[by_length[(match.lastindex or 1) - 1]] for match in found]


def folder_readers(agents: Sequence[Speaker]) -> Sequence[Speaker]:
    """Those who get the tool for a folder as it is opened: all, unless some have it already."""
    return () if any(FILES in agent.tools for agent in agents) else agents
