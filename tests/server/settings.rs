//! Flags, `skillproof.toml` and a user's own scenarios.

use crate::support::{Folder, as_people_save_it};

#[test]
fn wrong_usage_exits_2_and_says_what_is_wrong() {
    let folder = Folder::new();
    for (args, words) in [
        (&["run", "--url", "localhost:3000"][..], "http://"),
        (&["run", "--url", "http://127.0.0.1:9", "--stdio", "x"], "cannot be used with"),
        (&["run", "--launch", "server {port}"], "{dir}"),
        (&["run", "--only", "skills/catalog"], "did you mean `skills/catalogue`"),
        (&["run", "--revision", "next"], "sep, stable, beta"),
        (&["run", "--shard", "4/3"], "K from 1 to N"),
        (&["run", "--report", "pdf=x"], "unknown report format"),
        (&["run", "--timeout", "0"], "more than 0"),
        (&["run", "--expected-failures", "absent.yaml"], "--write-baseline absent.yaml"),
        (&["run", "--shard", "1/2", "--write-baseline", "b.yaml"], "needs a whole run"),
        (&["run", "--config", "/dev/null"], "name no target"),
        (&["fuzz", "--stdio", "x"], "give --launch or --driver"),
        (&["serve", "absent"], "cannot read the folder absent"),
        (&["serve", "--fault", "stale-digets"], "did you mean `stale-digest`"),
    ] {
        folder.run(args).expect(2, words);
    }
}

#[test]
fn settings_read_the_same_however_they_were_saved_and_flags_win() {
    let folder = Folder::new();
    let (faulty, clean) = (folder.serve(&["--fault", "no-server-info"]), folder.serve(&[]));
    let settings =
        format!("url = \"{}\"\nstrict = true\nonly = [\n  \"skills/capabilities\",\n]\n", faulty.url);
    for text in as_people_save_it(&settings) {
        folder.write("skillproof.toml", text).report(&["run"]).expect(1, &["mcp.meta.server-info"]);
    }
    folder.report(&["run", "--url", &clean.url]).expect(0, &[]);
}

#[test]
fn a_mistake_in_the_settings_gets_its_line_and_a_suggestion() {
    let folder = Folder::new();
    folder
        .write("skillproof.toml", "strict = true\n\nsnapshot = \"x\"\n")
        .run(&["run"])
        .expect(2, "line 3")
        .expect(2, "did you mean `snapshots`");
}

const SCENARIO: &str = "title: The greeting is there\nprobe: request\nrequest:\n  method: skills/get\n  params: { uri: \"skill://hello-skill/SKILL.md\" }\nchecks:\n  - values:\n      /result/skill/frontmatter/license: MIT\n";

#[test]
fn a_scenario_of_ones_own_passes_or_fails_however_it_was_saved() {
    let folder = Folder::new();
    let served = folder.serve(&[]);
    let run = |text: &str| {
        folder.write("own/greeting.yaml", text).report(&[
            "run",
            "--url",
            &served.url,
            "--scenarios",
            "own",
            "--only",
            "user",
        ])
    };
    for text in as_people_save_it(SCENARIO) {
        assert_eq!(run(&text).expect(0, &[]).result("mcp.scenario.expected")["checked"], 1);
        run(&text.replace("MIT", "ISC")).expect(1, &["mcp.scenario.expected"]);
    }
}

#[test]
fn a_scenario_that_could_check_nothing_is_refused() {
    let folder = Folder::new();
    for (text, words) in [
        (SCENARIO.split_once("checks:").unwrap().0, "needs `checks`"),
        (&SCENARIO.replace("checks:", "cheks:"), "did you mean `checks`"),
        (&SCENARIO.replace("/result", "result"), "JSON Pointers"),
        ("title: t\nprofile: package\nfixture: two-owner\nprobe: doors\n", "did you mean `two-owners`"),
    ] {
        folder
            .write("own/bad.yaml", text)
            .run(&["run", "--scenarios", "own"])
            .expect(2, words)
            .expect(2, "bad.yaml");
    }
}

#[test]
fn completions_know_the_flags() {
    Folder::new().run(&["completions", "bash"]).expect(0, "--expected-failures");
}
