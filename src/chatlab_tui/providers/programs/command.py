"""The kind `command`: a program that reads the conversation as JSON, and writes its reply."""

import asyncio
import codecs
from collections.abc import AsyncGenerator

from chatlab_tui.config.programs import home_folder
from chatlab_tui.config.providers import Provider
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.requests import Delta, Finish, ModelInfo, Profile, Request, StreamEvent
from chatlab_tui.providers.dialects.base import encode
from chatlab_tui.providers.programs.process import check_installed, last_words, running

_READ_BYTES = 65_536


class CommandVendor:
    def __init__(self, name: str, provider: Provider) -> None:
        check_installed(name, provider)
        self._name, self._provider = name, provider

    def profile(self, model_id: str) -> Profile:
        return Profile(program=True, schema=False, takes_temperature=False)

    async def stream(self, model_id: str, request: Request) -> AsyncGenerator[StreamEvent, None]:
        """No failure is retried: nothing is known of what the program does besides."""
        messages = [{"role": message.role, "content": message.content} for message in request.messages]
        variables = {"CHATLAB_MODEL": model_id, "CHATLAB_FOLDER": request.folder}
        decoder, timeout = codecs.getincrementaldecoder("utf-8")("replace"), self._provider.timeout
        async with running(self._name, self._provider, home_folder(), variables) as program:
            # Not waited for: the program may write before it has read all, or never read.
            program.input.write(encode({"system": request.system, "messages": messages}) + b"\n")
            program.input.close()
            try:
                while data := await asyncio.wait_for(program.output.read(_READ_BYTES), timeout):
                    yield Delta(decoder.decode(data))
                status = await asyncio.wait_for(program.process.wait(), timeout)
            except TimeoutError:
                problem = f"{self._name} was silent for {timeout:g} s. If it is only slow, raise its timeout."
                raise ProviderError("connection", problem, retry=False) from None
            if status:
                problem = f"{self._name} ended with status {status}. {last_words(program.errors)}"
                raise ProviderError("server", problem.strip(), retry=False)
        yield Delta(decoder.decode(b"", final=True))
        yield Finish("complete", "exit")

    async def list_models(self) -> list[ModelInfo]:
        return [ModelInfo("default")]

    async def close(self) -> None:
        """No process outlives its reply."""
