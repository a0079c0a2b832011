"""One coding agent's process, with the one session that it holds."""

import asyncio
import tempfile
from collections.abc import AsyncGenerator, Awaitable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TypeVar, cast

import acp
from acp import schema

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.errors import ProviderError, did_you_mean
from chatlab_tui.core.requests import Finish, FinishKind, ModelInfo, StreamEvent
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.http.faults import quoted
from chatlab_tui.providers.programs.acp_updates import Listener
from chatlab_tui.providers.programs.process import last_words, running

T = TypeVar("T")
DEFAULT_MODEL = "default"
# The strictest first; the protocol does not rank them.
_STRICT_MODES = ("read-only", "plan", "ask", "default")
_ENDINGS: dict[str, FinishKind] = {"end_turn": "complete", "refusal": "refused", "cancelled": "interrupted"}
_SIGN_IN_NEEDED = -32000
_CANCEL_SECONDS = 1
_MAX_REMINDERS = 3
_GO_ON = "That call was refused. Answer without it."


class Agent:
    def __init__(self, name: str, provider: Provider) -> None:
        self._name, self._provider = name, provider
        self._listener, self._stack = Listener(name, provider), AsyncExitStack()
        self._turn: asyncio.Task[schema.PromptResponse] | None = None
        self.models: list[ModelInfo] = []

    @property
    def alive(self) -> bool:
        return self._program.process.returncode is None

    async def start(self, model_id: str, folder: str) -> None:
        """Without a folder it works in an empty one, where it finds no project's files or settings."""
        folder = folder or self._stack.enter_context(
            tempfile.TemporaryDirectory(prefix="chatlab-", ignore_cleanup_errors=True)
        )
        self._program = await self._stack.enter_async_context(
            running(self._name, self._provider, Path(folder), {})
        )
        self._link = acp.connect_to_agent(
            cast(acp.Client, self._listener), self._program.input, self._program.output
        )
        self._stack.push_async_callback(self._hang_up)
        await self._answer(self._link.initialize(protocol_version=acp.PROTOCOL_VERSION))
        session = await self._answer(self._link.new_session(cwd=folder, mcp_servers=[]))
        self._session = session.session_id
        await self._choose_model(session, model_id)
        await self._restrict(session)

    async def _choose_model(self, session: schema.NewSessionResponse, model_id: str) -> None:
        key, offered = _choices(session, "model")
        self.models = [ModelInfo(model) for model in dict.fromkeys((DEFAULT_MODEL, *offered))]
        if model_id == DEFAULT_MODEL or not offered:  # with no choice, the id is only a label
            return
        if model_id not in offered:
            hint = did_you_mean(model_id, (model.id for model in self.models))
            raise ProviderError(
                "model", f'{self._name} has no model "{quoted(model_id, 100)}". {quoted(hint)}'
            )
        await self._answer(
            self._link.set_config_option(config_id=key, session_id=self._session, value=model_id)
        )

    async def _restrict(self, session: schema.NewSessionResponse) -> None:
        key, offered = _choices(session, "mode")
        offered = [mode.id for mode in session.modes.available_modes] if session.modes else offered
        if not (offered or self._provider.mode):
            return
        mode = self._provider.mode or _strictest(offered)
        if mode not in offered:
            problem = f'has no mode "{mode}"' if mode else "has no mode that is known to be safe"
            fix = (
                f"Set mode under [providers.{self._name}]. It offers: {quoted(', '.join(offered)) or 'none'}."
            )
            raise ProviderError("setup", f"{self._name} {problem}. {fix}")
        if session.modes:
            await self._answer(self._link.set_session_mode(session_id=self._session, mode_id=mode))
        else:
            await self._answer(
                self._link.set_config_option(config_id=key, session_id=self._session, value=mode)
            )

    async def prompt(self, text: str) -> AsyncGenerator[StreamEvent, None]:
        events, usages = self._listener.begin_turn(), list[Usage]()
        for words in (text, *[_GO_ON] * _MAX_REMINDERS):
            block, self._listener.has_refused = schema.TextContentBlock(type="text", text=words), False
            self._turn = asyncio.create_task(self._link.prompt(session_id=self._session, prompt=[block]))
            self._turn.add_done_callback(lambda _: events.put_nowait(None))
            while (event := await self._answer(events.get())) is not None:
                yield event
            response = await self._answer(self._turn)
            usages += [_usage(response.usage)] if response.usage else []
            # Codex takes a refusal as the end of its turn, and would leave the room without a reply.
            if not (response.stop_reason == "cancelled" and self._listener.has_refused):
                break
        self._listener.events = None
        if usages:
            yield sum(usages, Usage())
        yield Finish(_ENDINGS.get(response.stop_reason, "truncated"), response.stop_reason)

    async def _answer(self, work: Awaitable[T]) -> T:
        """No failure is retried, because the agent may have acted already."""
        name, timeout = self._name, self._provider.timeout
        try:
            async with asyncio.timeout(timeout):
                return await work
        except TimeoutError:
            problem = f"{name} was silent for {timeout:g} s. If it is only slow, raise its timeout."
            raise ProviderError("connection", problem, retry=False) from None
        except acp.RequestError as error:
            if error.code == _SIGN_IN_NEEDED:
                fix = "Sign in with its own program, in a terminal."
                raise ProviderError("auth", f"{name} is not signed in: {quoted(str(error))}. {fix}") from None
            said = quoted(f"{error} {error.data or ''}")
            raise ProviderError("server", f"{name} failed: {said}", retry=False) from None
        except OSError:
            problem = f"{name} has ended. {last_words(self._program.errors)}"
            raise ProviderError("connection", problem.strip(), retry=False) from None
        except ValueError:
            raise ProviderError("protocol", f"{name} does not speak the Agent Client Protocol.") from None

    async def _hang_up(self) -> None:
        """It is asked to stop first, so that it can end what it has started."""
        if turn := self._turn:
            with suppress(Exception):  # it may be dead, or deaf
                async with asyncio.timeout(_CANCEL_SECONDS):
                    if not turn.done():
                        await self._link.cancel(session_id=self._session)
                    await turn
            turn.cancel()
        with suppress(Exception):
            await asyncio.wait_for(self._link.close(), _CANCEL_SECONDS)

    async def close(self) -> None:
        self._listener.events = None
        await self._stack.aclose()


def _strictest(offered: list[str]) -> str:
    """Beside an "auto", as in Claude Code, "plan" has a model approve commands in the user's place."""
    safe = {*offered} - ({"plan"} if "auto" in offered else set())
    return next((mode for mode in _STRICT_MODES if mode in safe), "")


def _usage(counts: schema.Usage) -> Usage:
    cached, stored = counts.cached_read_tokens or 0, counts.cached_write_tokens or 0
    read = max(counts.total_tokens - counts.output_tokens, counts.input_tokens)
    return Usage(read, counts.output_tokens, cached, stored, counts.thought_tokens or 0)


def _choices(session: schema.NewSessionResponse, category: str) -> tuple[str, list[str]]:
    """The id of the session's setting of this category, and its values."""
    for setting in session.config_options or ():
        if isinstance(setting, schema.SessionConfigOptionSelect) and setting.category == category:
            groups = (
                o.options if isinstance(o, schema.SessionConfigSelectGroup) else [o] for o in setting.options
            )
            return setting.id, [option.value for group in groups for option in group]
    return "", []
