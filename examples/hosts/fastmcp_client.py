"""A skillproof host driver for FastMCP's client.

FASTMCP_CHECK_FOR_UPDATES=off and FASTMCP_TELEMETRY_MODE=off keep FastMCP to itself.

usage: skillproof host --driver 'python fastmcp_client.py'
"""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from driver_loop import Json, content, serve
from fastmcp import Client
from fastmcp.skills import Skill, SkillsClientExtension


class Driver:
    client: Client[Any]
    loaded: dict[str, Skill]

    async def perform(self, step: Json, connections: AsyncExitStack) -> Json | None:
        match step["op"]:
            case "hello":
                return {"version": 1, "name": "FastMCP", "features": ["tools"]}
            case "reset" | "clear":
                self.loaded = {}
            case "connect":
                self.client = Client(step["url"], extensions=[SkillsClientExtension()])
                await connections.enter_async_context(self.client)
            case "list":
                return {"skills": [{"uri": skill.uri} for skill in await self.client.list_skills()]}
            case "load":
                self.loaded[step["uri"]] = await self.client.read_skill(step["uri"])
                return content(self.loaded[step["uri"]].files["SKILL.md"])
            case "read":
                return content(self.loaded[step["uri"]].files[step["path"]])
            case "tool":
                return {
                    "content": str((await self.client.call_tool(step["name"], step["arguments"])).content)
                }
        return None


if __name__ == "__main__":
    asyncio.run(serve(Driver().perform))
