"""A coding agent that spends $STEP at each of 40 steps, and reports its total as it works."""

import asyncio
import os
from pathlib import Path

import acp
from acp import schema


class Agent:
    total = 0.0

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, **_):
        self.cancelled = asyncio.Event()
        return schema.NewSessionResponse(session_id="one")

    async def cancel(self, **_):
        self.cancelled.set()

    async def prompt(self, **_):
        step = float(os.environ["STEP"])
        for _ in range(int(os.environ.get("STEPS", "40"))):
            try:
                await asyncio.wait_for(self.cancelled.wait(), 0.3)
                return schema.PromptResponse(stop_reason="cancelled")
            except TimeoutError:
                pass
            text = schema.TextContentBlock(type="text", text="Working. ")
            await self.update(schema.AgentMessageChunk(session_update="agent_message_chunk", content=text))
            self.total += step
            with Path(os.environ["NOTES"]).open("a") as notes:
                notes.write(f"{step}\n")
            cost = schema.Cost(amount=self.total, currency="USD")
            await self.update(schema.UsageUpdate(session_update="usage_update", used=1, size=9, cost=cost))
        return schema.PromptResponse(stop_reason="end_turn")

    async def update(self, update):
        await self.client.session_update(session_id="one", update=update)


asyncio.run(acp.run_agent(Agent()))
