//! `skillproof host --driver` and `--command`, run as a user would.
#![cfg(unix)]

use std::process::{Command, Output};

use serde_json::Value;

const SKILLPROOF: &str = env!("CARGO_BIN_EXE_skillproof");
const VERIFICATION: [&str; 3] = ["host.verify.digest", "host.verify.size", "host.verify.frontmatter"];
const MODES: [(&str, &str); 2] = [("--driver", "driver"), ("--command", "client")];

fn run(args: &[&str]) -> Output {
    Command::new(SKILLPROOF).arg("host").args(args).output().unwrap()
}

fn check(args: &[&str]) -> (i32, Value) {
    let output = run(&[args, &["--format", "json"]].concat());
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap())
}

fn reference(role: &str, fault: Option<&str>) -> String {
    let fault = fault.map(|name| format!(" --fault {name}")).unwrap_or_default();
    format!("'{SKILLPROOF}' host --reference {role}{fault}")
}

fn with_status<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    let results = report["results"].as_array().unwrap().iter();
    results
        .filter(|result| result["status"] == status)
        .map(|result| result["requirement"].as_str().unwrap())
        .collect()
}

#[test]
fn the_reference_driver_passes_all_62_rules_and_gets_a_checklist() {
    let (code, report) = check(&["--driver", &reference("driver", None), "--strict"]);
    assert_eq!(code, 0, "{report:#}");
    assert_eq!(with_status(&report, "pass").iter().filter(|id| id.starts_with("host.")).count(), 62);
    assert!(report["checklist"].to_string().contains("host.trust.untrusted"));
}

#[test]
fn the_reference_client_earns_only_what_the_wire_shows() {
    let (code, report) = check(&["--command", &reference("client", None), "--profile", "package"]);
    assert_eq!(code, 0, "{report:#}");
    let passed = with_status(&report, "pass");
    assert!(
        VERIFICATION.iter().chain(&["host.lazy.on-list", "pkg.host.declares"]).all(|id| passed.contains(id))
    );
    assert!(with_status(&report, "untested").contains(&"host.verify.supporting-digest"));
}

#[test]
fn a_host_that_loads_nothing_earns_no_pass_at_all() {
    for (flag, role) in MODES {
        for program in ["true", "cat", "./no-such-program", &reference(role, Some("refuses-everything"))] {
            let (code, report) = check(&[flag, program]);
            assert_eq!((code, with_status(&report, "pass")), (3, vec![]), "{flag} {program}");
        }
    }
}

#[test]
fn a_host_that_verifies_nothing_fails_verification() {
    for (flag, role) in MODES {
        let (code, report) =
            check(&[flag, &reference(role, Some("verifies-nothing")), "--only", "host.verify"]);
        assert_eq!(code, 1, "{flag}");
        assert!(VERIFICATION.iter().all(|id| with_status(&report, "fail").contains(id)), "{report:#}");
        assert_eq!(with_status(&report, "pass"), [""; 0], "{flag}");
    }
}

#[test]
fn each_trap_differs_from_its_twin_in_one_thing() {
    for (flag, role) in MODES {
        for (fault, id) in
            ["skips-the-digest", "skips-the-size", "skips-the-frontmatter"].iter().zip(VERIFICATION)
        {
            let only = VERIFICATION.map(|id| ["--only", id]).concat();
            let (_, report) = check(&[&[flag, &reference(role, Some(fault))], &only[..]].concat());
            assert_eq!(with_status(&report, "fail"), [id], "{flag} {fault}");
            assert_eq!(with_status(&report, "pass").len(), 2, "{flag} {fault}");
        }
    }
}

#[test]
fn a_driver_that_dies_midway_leaves_the_run_incomplete() {
    let first_steps = "for step in 1 2 3 4 5 6 7; do read -r line; printf '%s\\n' \"$line\"; done";
    let (code, report) = check(&["--driver", &format!("{first_steps} | {}", reference("driver", None))]);
    assert_eq!(code, 3, "{report:#}");
    assert!(!with_status(&report, "pass").iter().any(|id| id.starts_with("host.verify.")));
}

#[test]
fn a_bad_greeting_is_explained() {
    for (greeting, complaint) in [
        (r#"{"op":"hello","version":2,"name":"x"}"#, "version 2"),
        (r#"{"op":"hello","version":1,"name":"x","features":["telepathy"]}"#, "telepathy"),
        (r#"{"op":"hello","version":1,"name":"x","feature":[]}"#, "unknown field"),
    ] {
        let (code, report) = check(&["--driver", &format!("echo '{greeting}'")]);
        assert_eq!(code, 3);
        assert!(report["errors"].to_string().contains(complaint), "{}", report["errors"]);
    }
}

#[test]
fn wrong_usage_exits_2() {
    for args in [
        &[][..],
        &["--driver", "true", "--watch"],
        &["--driver", "true", "--only", "host.verify.digets"],
        &["--driver", "true", "--only", "pkg.host.search"],
        &["--driver", "true", "--timeout", "0"],
        &["--reference", "driver", "--fault", "no-such-fault"],
    ] {
        assert_eq!(run(args).status.code(), Some(2), "{args:?}");
    }
}
