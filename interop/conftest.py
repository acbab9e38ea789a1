"""What the interop tests share. Source interop/setup.sh first; SKILLPROOF names the binary to test."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SKILLPROOF = os.environ.get("SKILLPROOF", str(ROOT / "target/release/skillproof"))


def skillproof(*args, cwd=ROOT, env=None):
    command = [SKILLPROOF, *map(str, args)]
    env = {**os.environ, **(env or {})}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600, check=False)


def report(*args, **options):
    """The exit code and the JSON report of a command."""
    done = skillproof(*args, "--format", "json", **options)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def with_status(found, status):
    return sorted(result["requirement"] for result in found["results"] if result["status"] == status)
