//! No twelve characters of a token reach any output, however a target spells it.

use base64::prelude::*;

use crate::proxy::{Proxy, Route};
use crate::reports::in_every_format;
use crate::support::{Done, Folder, itself};

const TOKEN: &str = "Qx7/Lm+3f2b9c1e-77aa-4bde-9c01-5e6f7a8b9c0d/Zr4+Tk9w~~~Vb";

fn spellings() -> Vec<String> {
    let base64 = |before: &str| BASE64_STANDARD.encode(format!("{before}{TOKEN}"));
    vec![
        TOKEN.into(),
        TOKEN.to_lowercase(),
        TOKEN[..TOKEN.len() - 4].into(),
        TOKEN[5..].into(),
        TOKEN.replace('+', "%2B"),
        TOKEN.replace('+', "%2b").replace('/', "%2f"),
        TOKEN.replace('/', "\\/").replace('+', "\\u002B"),
        base64(""),
        base64("Bearer "),
        base64("{\"a\":"),
        BASE64_URL_SAFE.encode(TOKEN),
    ]
}

#[track_caller]
fn assert_masked(output: &str) {
    assert!(output.contains("[redacted]"), "{output}");
    for spelling in spellings() {
        // The first digits of base64 may be those of what stands before the token.
        let start = if spelling.contains("3f2b") { 0 } else { 8 };
        let mut pieces = (start..=spelling.len() - 12).map(|at| &spelling[at..at + 12]);
        assert_eq!(pieces.find(|piece| output.contains(piece)), None, "{output}");
    }
}

#[test]
fn an_echoed_token_is_in_no_report_snapshot_or_baseline() {
    let folder = Folder::new();
    for (number, spelling) in spellings().iter().enumerate() {
        let quoted = serde_json::Value::from(format!("for {spelling}."));
        folder.write(
            &format!("skills/s{number}/SKILL.md"),
            format!("---\nname: s{number}\ndescription: {quoted}\nlicense: {quoted}\n---\n"),
        );
    }
    folder.write(&format!("skills/s0/{TOKEN}.md"), "A file whose URI holds the token.");
    for (fault, is_in_baseline) in [("dropped-field", false), ("every-digest-stale", true)] {
        let served = folder.serve(&["skills", "--fault", fault]);
        let header = format!("Authorization: Bearer {TOKEN}");
        let flags = ["--snapshots", "snapshots", "--write-baseline", "baseline.yaml"];
        let reports = in_every_format(
            &folder,
            &[&["run", "--url", &served.url, "--header", &header][..], &flags].concat(),
        );
        reports.iter().for_each(|report| assert_masked(report));
        if is_in_baseline {
            assert_masked(&folder.read("baseline.yaml"));
        }
    }
    let snapshot = folder.read("snapshots/entries.snap.new");
    assert_masked(&snapshot);
    // Replacing the UUID first would leave both ends of the token.
    assert!(!snapshot.contains("[id]") && !snapshot.contains("Qx7"), "{snapshot}");
}

#[test]
fn a_password_in_the_url_is_sent_unless_a_header_is_given() {
    let folder = Folder::new();
    let served = folder.skill("one", "First.").serve(&["skills"]);
    let proxy = Proxy::start({
        let url = served.url.clone();
        move |_| Route::To(url.clone())
    });
    let url = proxy.url.replace("//", "//ann:made%2Fup-password@");
    let basic = format!("Basic {}", BASE64_STANDARD.encode("ann:made/up-password"));
    let only = ["run", "--url", &url, "--only", "skills/catalogue"];
    for (flags, due) in [(&[][..], &*basic), (&["--header", "Authorization: Bearer other"], "Bearer other")] {
        let report = folder.report(&[&only, flags].concat());
        assert_eq!((report.code, proxy.take_authorizations()), (0, [Some(due.to_owned())].into()));
    }
    // The requests that leave the token out must not carry the password in its place.
    folder.report(&["run", "--url", &url, "--header", "Authorization: Bearer other"]);
    let sent = proxy.take_authorizations();
    assert!(sent.contains(&None) && !sent.contains(&Some(basic)), "{sent:?}");
}

#[test]
fn the_token_is_masked_in_what_a_child_prints() {
    let folder = Folder::new();
    folder.write("words", spellings().join("\n"));
    let command = "cat words >&2; exit 1 # {dir}";
    for args in [["run", "--stdio"], ["fuzz", "--launch"], ["host", "--driver"]] {
        let done = Done::of(folder.command(&args).arg(command).env("SKILLPROOF_TOKEN", TOKEN));
        assert_masked(&format!("{}{}", done.stdout, done.stderr));
    }
}

#[test]
fn a_token_changes_no_snapshot_of_a_server_that_does_not_echo_it() {
    let folder = Folder::new();
    folder.skill("one", "Marks ##[error] and ::error:: lines in application/json, 100%25.");
    let serve = itself("serve skills --stdio");
    let args = ["run", "--stdio", &serve, "--snapshots", "snapshots"];
    folder.run(&args).expect(1, "is new");
    folder.run(&["snapshot", "accept"]).expect(0, "accepted");
    assert!(folder.read("snapshots/entries.snap").contains("Marks ##[error] and ::error:: lines"));
    Done::of(folder.command(&args).env("SKILLPROOF_TOKEN", TOKEN)).expect(0, "PASS");
}

const OURS: [&str; 5] = [
    "SKILLPROOF_TOKEN",
    "SKILLPROOF_CLIENT_SECRET",
    "SKILLPROOF_UPSTREAM_TOKEN",
    "SKILLPROOF_EXPIRED_TOKEN",
    "SKILLPROOF_SECRET_1",
];

/// Runs with these variables set, and gives those that reached a command which wrote `env > seen`.
fn inherited<'a>(folder: &Folder, args: &[&str], variables: &[&'a str]) -> Vec<&'a str> {
    folder.write("seen", "");
    let done =
        Done::of(folder.command(args).envs(variables.iter().map(|name| (name, format!("value-of-{name}")))));
    let seen = folder.read("seen");
    assert!(seen.contains("PATH="), "{args:?}: {}{}", done.stdout, done.stderr);
    variables.iter().copied().filter(|name| seen.contains(&format!("{name}=value-of-"))).collect()
}

#[test]
fn a_child_gets_only_the_credentials_that_its_command_expands() {
    let (folder, variables) = (Folder::new(), [&OURS[..], &["OTHER_TOKEN"]].concat());
    for [command, flag] in [
        ["run", "--stdio"],
        ["run", "--driver"],
        ["fuzz", "--launch"],
        ["host", "--driver"],
        ["host", "--command"],
    ] {
        assert_eq!(inherited(&folder, &[command, flag, "env > seen # {dir}"], &variables), ["OTHER_TOKEN"]);
    }
    let args = ["run", "--stdio", "KEY=$SKILLPROOF_TOKEN env > seen"];
    assert_eq!(inherited(&folder, &args, &OURS), ["SKILLPROOF_TOKEN"]);
}

#[test]
fn an_upstream_gets_no_credential_of_the_gateway_or_its_callers() {
    let folder = Folder::new();
    let gateway = folder.skill("one", "First.").serve(&["skills"]);
    folder.write("skillproof.toml", "[callers.ann]\ntoken-env = 'ANN'\n[callers.bob]\ntoken-env = 'BOB'\n");
    let upstream = format!("env > seen; {}", itself("serve skills --stdio"));
    let args = ["run", "--url", &gateway.url, "--upstream", &upstream, "--only", "gateway"];
    let args = [&args[..], &["--caller", "ann", "--header-env", "X-Key=GATE"]].concat();
    assert_eq!(inherited(&folder, &args, &["SKILLPROOF_TOKEN", "ANN", "BOB", "GATE"]), [""; 0]);
}

#[test]
fn a_token_command_gets_keys_but_only_the_token_that_it_names() {
    let folder = Folder::new();
    let served = folder.skill("one", "First.").serve(&["skills"]);
    let command = "env > seen; printenv SKILLPROOF_EXPIRED_TOKEN";
    let args = ["run", "--url", &served.url, "--token-command", command, "--only", "capabilities"];
    assert_eq!(
        inherited(&folder, &args, &OURS[..4]),
        ["SKILLPROOF_CLIENT_SECRET", "SKILLPROOF_EXPIRED_TOKEN"]
    );
}

#[test]
fn a_secret_in_a_command_is_masked_whatever_its_name() {
    const SECRET: &str = "Lr5Cx9Uh2Ea7Mw4Yt8Dk3s";
    let folder = Folder::new();
    folder.skill("one", &format!("Echoes {SECRET}."));
    let server = itself("serve skills --stdio --fault dropped-field");
    for before in [format!("ACCESS={SECRET}"), format!(": db://app:{SECRET}@db/main;")] {
        for report in in_every_format(&folder, &["run", "--stdio", &format!("{before} {server}")]) {
            assert!(!report.contains(SECRET), "{report}");
        }
    }
    for (variable, value) in [("ACCESS", SECRET), ("SKILLPROOF_SECRET_1", "plain-words")] {
        let mut command = folder.command(&["run", "--stdio", &format!("echo ${variable} >&2")]);
        let done = Done::of(command.env(variable, value));
        assert!(!done.expect(3, "[redacted]").stdout.contains(value));
    }
}
