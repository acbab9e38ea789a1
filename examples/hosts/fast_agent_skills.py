"""A skillproof host driver for fast-agent: the library calls behind `/skills add` and `/skills update`.

No model and no command line runs, so neither does fast-agent's update check.

usage: skillproof host --driver 'python fast_agent_skills.py'
"""

# fast-agent lives in an environment of its own, which the type checker does not see.
# mypy: disable-error-code="import-not-found"

import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path

from driver_loop import Json, content, serve
from fast_agent.config import Settings
from fast_agent.context import initialize_context
from fast_agent.mcp.mcp_aggregator import MCPAggregator
from fast_agent.skills import mcp_registry as registry


class Driver:
    home: Path
    servers: dict[str, MCPAggregator]
    # The revision and the folder of each installed skill, by server and URI.
    installed: dict[tuple[str, str], tuple[str | None, Path]]

    async def install(self, server: str, uri: str) -> Path:
        aggregator = self.servers[server]
        skill = await registry.get_mcp_registry_skill(aggregator, uri, server)
        revision, folder = self.installed.get((server, uri), (None, None))
        if folder is None:
            root = self.home / "skills"
            folder = await registry.install_mcp_registry_skill(aggregator, skill, destination_root=root)
        elif revision != skill.revision:
            await registry.update_mcp_registry_skill(aggregator, skill, skill_dir=folder)
        self.installed[server, uri] = (skill.revision, folder)
        return Path(folder)

    async def perform(self, step: Json, connections: AsyncExitStack) -> Json | None:
        server = step.get("server", "")
        match step["op"]:
            case "hello":
                return {"version": 1, "name": "fast-agent", "features": ["servers", "tools"]}
            case "reset":
                self.home, self.servers, self.installed = Path(step["home"]), {}, {}
                os.chdir(self.home)
            case "connect":
                settings = Settings(
                    session_history=False,
                    logger={"type": "none", "progress_display": False},
                    mcp={"servers": {server: {"transport": "http", "url": step["url"]}}},
                )
                aggregator = MCPAggregator([server], context=await initialize_context(settings))
                self.servers[server] = await connections.enter_async_context(aggregator)
            case "list":
                found = await self.servers[server].list_mcp_skill_registries()
                return {"skills": [{"uri": skill.uri} for listing in found for skill in listing.skills]}
            case "load":
                return content((await self.install(server, step["uri"]) / "SKILL.md").read_bytes())
            case "read":
                return content((self.installed[server, step["uri"]][1] / step["path"]).read_bytes())
            case "tool":
                result = await self.servers[server].call_tool(step["name"], step["arguments"])
                return {"content": result.model_dump_json()}
        return None


if __name__ == "__main__":
    asyncio.run(serve(Driver().perform))
