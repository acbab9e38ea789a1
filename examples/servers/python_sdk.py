"""Serves a folder of skills with the Python SDK.

usage: python python_sdk.py SKILLS_DIR PORT|stdio
"""

import sys

from mcp.extensions.skills.server import Skills
from mcp.server.mcpserver import MCPServer


def serve(folder: str, where: str) -> None:
    app = MCPServer("python-sdk", extensions=[Skills(folder)], log_level="WARNING")
    if where == "stdio":
        app.run()
    else:
        app.run(transport="streamable-http", host="127.0.0.1", port=int(where))


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2])
