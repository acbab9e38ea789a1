//! Known failures, and the difference between two reports.

use crate::support::{Folder, as_people_save_it};

const DIGEST: &str = "skills.manifest.digest-matches";

#[test]
fn a_baseline_excuses_what_it_names_and_nothing_more() {
    let folder = Folder::new();
    let run = |serve: &[&str], flag: &str| {
        folder.run(&["run", "--url", &folder.serve(serve).url, flag, "baseline.yaml"])
    };
    let faulty = ["skills", "--fault", "stale-digest"];
    folder.skill("one", "First.");
    run(&faulty, "--write-baseline").expect(1, "Wrote the baseline");
    assert_eq!(folder.read("baseline.yaml"), format!("server:\n  - \"{DIGEST}:skill://one/note.md\"\n"));
    run(&faulty, "--expected-failures").expect(0, "1 fail (1 expected)");
    run(&["skills"], "--expected-failures").expect(1, "now passes");
    folder.skill("two", "Second.");
    run(&faulty, "--expected-failures").expect(1, "at  skill://two/note.md");

    for (entries, code) in [
        (DIGEST.to_owned(), 0),
        (format!("{DIGEST}:skill://one/SKILL.md\n  - {DIGEST}:skill://two/SKILL.md"), 0),
        (format!("{DIGEST}: skill://one/SKILL.md\n  - {DIGEST}: skill://two/note.md"), 0),
        (format!("{DIGEST}:skill://one/SKILL.md"), 1),
        (format!("{DIGEST}\n  - skills.no-such-rule"), 1),
    ] {
        folder.write("baseline.yaml", format!("server:\n  - {entries}\n"));
        assert_eq!(run(&faulty, "--expected-failures").code, code, "{entries}");
    }
}

#[test]
fn a_baseline_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    let served = folder.skill("one", "First.").serve(&["skills", "--fault", "stale-digest"]);
    for text in as_people_save_it(&format!("# Known.\nserver:\n  - {DIGEST}\nclient: []\n")) {
        folder
            .write("baseline.yaml", text)
            .run(&["run", "--url", &served.url, "--expected-failures", "baseline.yaml"])
            .expect(0, "(1 expected)");
    }
}

#[test]
fn an_incomplete_run_writes_no_baseline() {
    let folder = Folder::new();
    folder
        .write("baseline.yaml", "server: [kept]\n")
        .run(&["run", "--stdio", "false", "--write-baseline", "baseline.yaml"])
        .expect(3, "Did not write");
    assert_eq!(folder.read("baseline.yaml"), "server: [kept]\n");
}

#[test]
fn diff_shows_what_broke_what_was_mended_and_what_is_new() {
    let folder = Folder::new();
    folder.skill("one", "First.");
    folder.run(&[
        "run",
        "--url",
        &folder.serve(&["skills", "--fault", "wrong-size"]).url,
        "--report",
        "json=old.json",
    ]);
    folder.write("skills/one/logo.png", [0, 255]);
    folder.run(&[
        "run",
        "--url",
        &folder.serve(&["skills", "--fault", "stale-digest"]).url,
        "--report",
        "json=new.json",
    ]);
    let done = folder.run(&["diff", "old.json", "new.json"]);
    insta::assert_snapshot!(done.expect(1, "").stdout.split_once("\n\n").unwrap().1);
    folder.run(&["diff", "new.json", "new.json"]).expect(0, "No requirement changed.");
    folder.run(&["run", "--stdio", "false", "--report", "json=dead.json"]);
    folder.run(&["diff", "new.json", "dead.json"]).expect(3, "The new run is incomplete");
    folder.run(&["diff", "new.json", "skills/one/note.md"]).expect(2, "is not a report");
}
