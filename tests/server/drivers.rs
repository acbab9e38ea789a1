//! Drivers that misbehave, and existing accounts of a package host.

use crate::support::{Done, Folder, Report};

const HELLO: &str = r#"read -r line; echo '{"op":"hello","version":1,"url":"http://127.0.0.1:9/mcp","can":["create-user","publish"]}'"#;
const USER: &str = r#"read -r line; echo '{"op":"create-user","headers":{}}'"#;

#[test]
fn a_driver_that_fails_gives_exit_3_and_the_step() {
    for (steps_taken, step) in
        [("true".into(), "hello"), (HELLO.to_owned(), "create-user"), (format!("{HELLO}; {USER}"), "publish")]
    {
        for (failure, words) in [
            ("echo oh dear >&2; exit 9", "oh dear"),
            ("sleep 600", "no answer within"),
            ("echo junk; sleep 600", "expected one line of JSON"),
        ] {
            for command in ["run", "fuzz"] {
                let report = Folder::new().report(&[
                    command,
                    "--driver",
                    &format!("{steps_taken}; {failure}"),
                    "--timeout",
                    "0.4",
                ]);
                let first = report.expect(3, &[]).errors()[0];
                assert!(first.contains(&format!("at step `{step}`")) && first.contains(words), "{first}");
            }
        }
    }
}

#[test]
fn a_driver_of_another_version_is_refused() {
    Folder::new().run(&["run", "--driver", &HELLO.replace(":1,", ":2,")]).expect(3, "it speaks version 2");
}

const WORLD: &str = r#"
users:
  alice: { token: token-of-alice, flag: true }
  bob: { token: token-of-bob, flag: true }
  carol: { token: token-of-carol, flag: false }
packages:
  "@alice/notes": { skills: [summarise] }
  "@bob/recipes": { skills: [bake] }
steps:
  - { op: share, package: "@alice/notes", user: carol }
  - { op: accept, package: "@alice/notes", user: carol }
"#;

const CALLERS: &str = r#"
[callers.alice]
token-env = "ALICE"
sees = ["@alice/notes"]
never-sees = ["@bob/recipes"]

[callers.bob]
token-command = "echo token-of-bob"
sees = ["@bob/recipes"]
never-sees = ["@alice/notes"]

[callers.carol]
token-command = "echo token-of-carol"
flag = false
sees = ["@alice/notes"]
never-sees = ["@bob/recipes"]
"#;

fn with_accounts(fault: &[&str], callers: &str) -> Report {
    let folder = Folder::new();
    let served = folder
        .write("world.yaml", WORLD)
        .write("skillproof.toml", callers)
        .serve(&[&["--world", "world.yaml"], fault].concat());
    Done::of(
        folder.command(&["run", "--url", &served.url, "--format", "json"]).env("ALICE", "token-of-alice"),
    )
    .into()
}

#[test]
fn existing_accounts_show_the_gate_scoping_uris_and_search() {
    let report = with_accounts(&[], CALLERS);
    let passed = report.expect(0, &[]).with_status("pass");
    assert!(
        ["pkg.gate.1", "pkg.gate.2", "pkg.scope.1", "pkg.uri.1", "pkg.search.1"]
            .iter()
            .all(|id| passed.contains(id)),
        "{passed:?}"
    );
    assert_eq!(report.result("pkg.publish.2")["status"], "untested");
    assert!(!report.json.to_string().contains("token-of-"));
    for (fault, id) in [
        ("anyone-can-get", "pkg.scope.1"),
        ("anyone-can-search", "pkg.scope.1"),
        ("flag-ignored", "pkg.gate.1"),
        ("search-behind-the-flag", "pkg.search.1"),
    ] {
        assert_eq!(with_accounts(&["--fault", fault], CALLERS).result(id)["status"], "fail", "{fault}");
    }
}

#[test]
fn a_package_that_a_caller_should_see_must_be_served() {
    let report =
        with_accounts(&[], &CALLERS.replacen(r#"sees = ["@alice/notes"]"#, r#"sees = ["@alice/lost"]"#, 1));
    assert_eq!((report.code, &report.result("pkg.scope.1")["status"]), (1, &"fail".into()));
}

#[test]
fn a_hidden_package_that_nobody_sees_is_a_warning() {
    let report = with_accounts(&[], &CALLERS.replacen("@bob/recipes", "@bob/recipez", 1));
    let result = report.expect(0, &[]).result("pkg.scope.1");
    assert_eq!((&result["status"], &result["subjects"][0]), (&"warn".into(), &"@bob/recipez".into()));
}

#[test]
fn a_skill_that_is_verified_twice_counts_once() {
    assert_eq!(with_accounts(&[], CALLERS).json["verified"]["skills"], 2);
}

#[test]
fn a_secret_in_the_place_of_its_variable_is_not_printed() {
    let done = Folder::new().run(&["run", "--url", "http://127.0.0.1:1", "--header-env", "X-Key=abcSECRET1"]);
    assert!(!done.expect(2, "is not set").stderr.contains("SECRET"));
}

#[test]
fn one_token_shows_the_capability_gate_but_earns_no_pass_for_scoping() {
    let folder = Folder::new();
    folder.write("world.yaml", WORLD);
    let run = |fault: &[&str]| {
        let served = folder.serve(&[&["--world", "world.yaml"], fault].concat());
        folder.report(&[
            "run",
            "--url",
            &served.url,
            "--profile",
            "package",
            "--no-flag",
            "--token-command",
            "echo token-of-alice",
        ])
    };
    let report = run(&[]);
    let statuses = ["pkg.gate.1", "pkg.uri.1", "pkg.search.1", "pkg.scope.1", "pkg.flag.1"]
        .map(|id| &report.expect(0, &[]).result(id)["status"]);
    assert_eq!(statuses, ["pass", "pass", "pass", "untested", "not-applicable"]);
    assert_eq!(run(&["--fault", "declaration-ignored"]).result("pkg.gate.1")["status"], "fail");
}

#[test]
fn a_401_says_what_to_supply_and_each_way_of_supplying_it_works() {
    let folder = Folder::new();
    let served = folder.write("world.yaml", WORLD).serve(&["--world", "world.yaml"]);
    let run = |args: &[&str], variable: (&str, &str)| {
        Done::of(folder.command(&[&["run", "--url", &served.url], args].concat()).env(variable.0, variable.1))
    };
    run(&[], ("UNUSED", "")).expect(3, "--header 'Authorization: Bearer TOKEN'");
    run(&["--header", "Authorization: Bearer token-of-bob"], ("UNUSED", "")).expect(0, "Verified 1 skill");
    run(&["--header-env", "Authorization=AUTH"], ("AUTH", "Bearer token-of-bob"))
        .expect(0, "Verified 1 skill");
    run(&[], ("SKILLPROOF_TOKEN", "token-of-bob")).expect(0, "Verified 1 skill");
}
