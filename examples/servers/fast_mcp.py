"""Serves a folder of skills with FastMCP.

usage: python fast_mcp.py SKILLS_DIR PORT|stdio
"""

import os
import sys


def serve(folder: str, where: str) -> None:
    # FastMCP reads its settings when it is imported.
    os.environ.update(
        FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_TELEMETRY_MODE="off", FASTMCP_SHOW_SERVER_BANNER="false"
    )
    from fastmcp import FastMCP
    from fastmcp.skills.provider import SkillsDirectoryProvider

    app = FastMCP("fastmcp", providers=[SkillsDirectoryProvider(folder)])
    if where == "stdio":
        app.run()
    else:
        app.run(transport="http", host="127.0.0.1", port=int(where), log_level="warning")


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2])
