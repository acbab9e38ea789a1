"""The loop that the Python drivers share: a step from stdin, an answer to stdout."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, redirect_stdout
from typing import Any

Json = dict[str, Any]
Perform = Callable[[Json, AsyncExitStack], Awaitable[Json | None]]


def content(data: bytes) -> Json:
    return {"content": data.decode(errors="replace")}


async def serve(perform: Perform) -> None:
    """Calls `perform` for each step, with a stack of connections that is closed at every reset."""
    answers = sys.stdout
    async with AsyncExitStack() as connections:
        while line := await asyncio.to_thread(sys.stdin.readline):
            step = json.loads(line)
            if step["op"] == "reset":
                await connections.aclose()
            try:
                with redirect_stdout(sys.stderr):
                    answer = await perform(step, connections) or {}
            except Exception as error:  # noqa: BLE001 - whatever the library raises is its refusal
                answer = {"refused": repr(error)}
            print(json.dumps({"op": step["op"], **answer}), file=answers, flush=True)
