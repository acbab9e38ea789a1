"""Servers for the interop tests, each on a free loopback port."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
START_SECONDS = 120


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def serving(*command: object, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Starts a command with `{port}` filled in, yields its MCP URL once it listens, then ends its group."""
    port = free_port()
    words = [str(word).replace("{port}", str(port)) for word in command]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            words,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{words} did not listen on port {port}:\n{log.read()}")
                time.sleep(0.05)
            yield f"http://{LOOPBACK}:{port}/mcp"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def write_skill(skills: Path, name: str, description: str = "Use it to test.", more: str = "") -> Path:
    """Writes a skill to serve and returns its folder. `more` is further lines of frontmatter."""
    folder = skills / name
    folder.mkdir(parents=True, exist_ok=True)
    frontmatter = f"name: {name}\ndescription: {json.dumps(description)}\n{more}"
    (folder / "SKILL.md").write_text(f"---\n{frontmatter}---\nFollow [the notes](notes.md).\n")
    (folder / "notes.md").write_text(f"Notes on {name}.\n")
    return folder
