"""A team adopts skillproof for a server on the TypeScript SDK, as docs/ci.md tells it to."""

import json
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import yaml
from binary import ROOT, SKILLPROOF, report, skillproof, with_status
from servers import serving, write_skill

SERVER = ROOT / "examples/servers/typescript.mjs"
SETTINGS = 'expected-failures = "baseline.yaml"\nsnapshots = "snapshots"\n'
# The SDK leaves the brackets of this file's name unescaped in its URI.
RULE, BREACH = "mcp.resources.uri-syntax", "[slug].md"


class Team:
    def __init__(self, folder):
        self.folder, self.skills, self.snapshots = folder, folder / "skills", folder / "snapshots"
        write_skill(self.skills, "bake", "Use it to bake bread.")
        write_skill(self.skills, "brew", "Use it to brew tea.")
        write_skill(self.skills, "roast", "Use it to roast beans.")
        self.break_the_rule("roast")

    def break_the_rule(self, skill):
        (self.skills / skill / BREACH).write_text("A page.\n")

    def server(self):
        return serving("node", SERVER, self.skills, "{port}")

    def run(self, *args):
        """Starts the server afresh, on a new port."""
        with self.server() as url:
            return report("run", "--url", url, *args, cwd=self.folder)

    def call(self, *args):
        return skillproof(*args, cwd=self.folder)

    def adopt(self):
        (self.folder / "skillproof.toml").write_text(SETTINGS)
        self.run("--write-baseline", "baseline.yaml")
        self.accept()

    def accept(self):
        assert self.call("snapshot", "accept").returncode == 0
        assert not list(self.snapshots.glob("*.new"))


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def new_failures(found):
    failed = [result for result in found["results"] if result["status"] == "fail"]
    return [result["requirement"] for result in failed if not result.get("expected_failure")]


def drifted(found):
    return {each["name"]: each["diff"] for each in found["snapshots"] if each["status"] != "same"}


def test_from_the_first_run_to_green_and_then_to_red(team):
    code, first = team.run()
    assert (code, first["errors"], first["verified"]["skills"]) == (1, [], 3)
    assert RULE in new_failures(first)

    team.run("--write-baseline", "baseline.yaml")
    baseline = yaml.safe_load((team.folder / "baseline.yaml").read_text())["server"]
    assert sorted({entry.split(":")[0] for entry in baseline}) == with_status(first, "fail")
    assert f"{RULE}:skill://roast/{BREACH}" in baseline

    (team.folder / "skillproof.toml").write_text(SETTINGS)
    code, found = team.run()
    assert (code, new_failures(found)) == (1, [])
    assert {each["status"] for each in found["snapshots"]} == {"new"}
    assert {path.name for path in team.snapshots.iterdir()} == {f"{name}.snap.new" for name in drifted(found)}

    team.accept()
    code, found = team.run()
    assert (code, drifted(found), with_status(found, "fail")) == (0, {}, with_status(first, "fail"))

    # One skill changes: its description, and with it the digest of its SKILL.md.
    write_skill(team.skills, "brew", "Use it to brew coffee.")
    code, found = team.run()
    assert (code, new_failures(found), list(drifted(found))) == (1, [], ["entries"])
    changed = [line for line in drifted(found)["entries"].splitlines() if line[0] in "+-"]
    assert [line[0] for line in changed] == ["-", "+", "-", "+"]
    assert "brew tea" in changed[0] and "brew coffee" in changed[1]
    assert all('"SKILL.md"' in line and "sha256:" in line for line in changed[2:])
    assert "skill://brew/SKILL.md" in drifted(found)["entries"]
    team.accept()
    assert team.run()[0] == 0

    # The rule that is excused for one skill is broken by another, and accepting does not clear that.
    team.break_the_rule("bake")
    team.run()
    team.accept()
    code, found = team.run()
    assert (code, new_failures(found), drifted(found)) == (1, [RULE], {})
    [result] = [result for result in found["results"] if result["requirement"] == RULE]
    assert [example["subject"] for example in result["examples"]] == [f"skill://bake/{BREACH}"]


def test_a_mended_failure_must_leave_the_baseline(team):
    team.adopt()
    (team.skills / "roast" / BREACH).rename(team.skills / "roast/slug.md")
    team.run()
    team.accept()
    code, found = team.run()
    assert (code, new_failures(found), drifted(found)) == (1, [], {})
    assert found["stale_baseline"] == [f"{RULE} now passes for skill://roast/{BREACH}; remove the entry"]
    team.run("--write-baseline", "baseline.yaml")
    assert team.run()[0] == 0


def test_diff_shows_what_broke_and_what_was_mended(team):
    team.run("--report", "json=old.json")
    team.run("--report", "json=same.json")
    team.break_the_rule("bake")
    team.run("--report", "json=new.json")

    def diff(old, new):
        done = team.call("diff", f"{old}.json", f"{new}.json")
        return done.returncode, done.stdout.partition("\n\n")[2].splitlines()

    assert diff("old", "same") == (0, ["No requirement changed."])
    code, [heading, line] = diff("old", "new")
    assert (code, heading) == (1, "Broke (1)")
    assert RULE in line and f"skill://bake/{BREACH}" in line
    code, [heading, line] = diff("new", "old")
    assert (code, heading) == (0, "Mended (1)")
    assert RULE in line


def test_ten_runs_on_ten_ports_give_identical_snapshots(team):
    seen = []
    # Every server stays up, so no port comes twice.
    with ExitStack() as servers:
        for number in range(10):
            folder = team.folder / f"snapshots-{number}"
            _, found = report("run", "--url", servers.enter_context(team.server()), "--snapshots", folder)
            assert found["errors"] == []
            seen.append({path.name: path.read_text() for path in folder.iterdir()})
    assert {"surface.snap.new", "entries.snap.new", "errors.snap.new"} <= set(seen[0])
    assert "Use it to brew tea." in seen[0]["entries.snap.new"]
    for snapshots in seen[1:]:
        assert snapshots == seen[0]


def test_the_shards_together_find_what_the_whole_run_finds(team):
    team.adopt()
    with team.server() as url:
        runs = [
            report("run", "--url", url, "--shard", k, cwd=team.folder) for k in ["1/1", "1/3", "2/3", "3/3"]
        ]
    assert [code for code, _ in runs] == [0] * 4
    whole, *shards = (found for _, found in runs)

    def summed(reports):
        worst = {}
        for status in ["pass", "warn", "fail"]:
            worst |= {rule: status for found in reports for rule in with_status(found, status)}
        return worst, sorted(json.dumps(each) for found in reports for each in found.get("snapshots", []))

    assert summed(shards) == summed([whole])


def test_a_redaction_hides_a_value_that_keeps_changing(team):
    team.adopt()
    redact = ["--redact", "^build$", "--redact", r"^SKILL\.md$"]
    write_skill(team.skills, "brew", more='metadata:\n  build: "1041"\n')
    team.run(*redact)
    team.accept()
    write_skill(team.skills, "brew", more='metadata:\n  build: "1042"\n')
    assert team.run(*redact)[0] == 0
    (team.skills / "brew/notes.md").write_text("Changed.\n")
    assert list(drifted(team.run(*redact)[1])) == ["entries"]


def test_a_new_skill_does_not_disturb_the_baseline_of_a_server_wide_failure(team):
    target = ["--stdio", f"{shlex.quote(SKILLPROOF)} serve skills --stdio --fault get-without-result-type"]
    assert team.call("run", *target, "--write-baseline", "baseline.yaml").returncode == 1
    write_skill(team.skills, "add")
    code, found = report("run", *target, "--expected-failures", "baseline.yaml", cwd=team.folder)
    assert (code, new_failures(found), found.get("stale_baseline")) == (0, [], None)


@pytest.mark.skipif(not shutil.which("cargo-insta"), reason="needs `cargo install cargo-insta`")
def test_cargo_insta_accepts_the_pending_snapshots(team):
    team.adopt()
    write_skill(team.skills, "brew", "Use it to brew coffee.")
    assert team.run()[0] == 1
    for command in [["init", "--lib", "--name", "team", "--vcs", "none"], ["insta", "accept"]]:
        subprocess.run(["cargo", *command], cwd=team.folder, timeout=120, check=True)
    assert not list(team.snapshots.glob("*.new"))
    assert team.run()[0] == 0
