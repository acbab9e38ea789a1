"""Exams for `skillproof run --driver`: bugs and legal variants, patched into the example package host.

Each exam is model-written from Kody's guide to package skills, the skills extension's spec and the manual
alone, without sight of skillproof's code or tests. Each case's due result was decided before skillproof
ran on it: a bug must give exit 1, and a legal variant exit 0.

SKILLPROOF names the binary, and EXAM_ROOT the checkout if this folder is not in one. The host needs Node 22
on the PATH, and `npm ci --prefix examples`.
"""

import os
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = Path(os.environ.get("EXAM_ROOT") or HERE.parents[1]).resolve()
CASES = [
    {**case, "name": f"{exam}-{case['name']}"}
    for exam in ["first", "second", "third", "fourth"]
    for case in tomllib.loads((HERE / f"{exam}.toml").read_text(encoding="utf-8"))["case"]
]
CAUGHT_BY = tomllib.loads((HERE / "caught_by.toml").read_text(encoding="utf-8"))
DUE_EXIT = {"bug": 1, "legal": 0}


def patched_host(case, folder):
    """Copies the example host into the folder, and makes the case's edits."""
    host = folder / "package-host"
    shutil.copytree(ROOT / "examples" / "package-host", host)
    (folder / "node_modules").symlink_to(ROOT / "examples" / "node_modules", target_is_directory=True)
    for edit in case["edits"]:
        file = host / edit["file"]
        text = file.read_text(encoding="utf-8")
        count = text.count(edit["old"])
        assert count == 1, f"{case['name']}: {edit['file']} has {edit['old']!r} {count} times"
        file.write_text(text.replace(edit["old"], edit["new"]), encoding="utf-8")
    return host


def test_all_edits_apply(tmp_path):
    for case in CASES:
        patched_host(case, tmp_path / case["name"])


@pytest.mark.long
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['kind']}-{case['name']}")
def test_verdict(case, tmp_path, request):
    if "missed" in case:
        request.applymarker(pytest.mark.xfail(reason=case["missed"], strict=True))
    driver = shlex.join(["node", str(patched_host(case, tmp_path) / "driver.mjs")])
    skillproof = os.environ.get("SKILLPROOF", "skillproof")
    out = tmp_path / "out.txt"
    only = ["--only", CAUGHT_BY[case["name"]]] if case["name"] in CAUGHT_BY else []
    with out.open("wb") as log:
        run = subprocess.run(
            [skillproof, "run", "--driver", driver, *only, "--report", f"json={tmp_path / 'report.json'}"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            timeout=1800,
            check=False,
        )
    tail = out.read_text(encoding="utf-8", errors="replace")[-4000:]
    assert run.returncode == DUE_EXIT[case["kind"]], f"{case['why']}\n{tail}"
