//! Targets that do not answer properly: the run ends, says why, and leaves nothing behind.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::{Folder, itself};

macro_rules! broken {
    ($($test:ident: $fault:literal on $($transport:ident)and+, says $words:literal;)*) => {$(
        #[test]
        fn $test() {
            $(ends_with_a_report($fault, stringify!($transport), $words);)+
        }
    )*};
}

broken! {
    silence: "silent" on http and stdio, says "no complete answer within 1s";
    silent_reads: "silent-reads" on http and stdio, says "no complete answer within 1s";
    a_drip: "drip" on http and stdio, says "no complete answer within 1s";
    an_endless_body: "endless-body" on http and stdio, says "larger than the limit of 2 MiB";
    endless_events: "endless-events" on http, says "limit of 1000 events";
    an_endless_log: "endless-log" on stdio, says "no complete answer within 1s";
    a_cut_connection: "cut-connection" on http, says "the connection was cut";
    a_process_that_dies: "cut-connection" on stdio, says "exit status: 2";
    a_page_from_a_proxy: "proxy-page" on http, says "a proxy answered";
    a_login_page: "login-page" on http, says "an HTML page";
    lasting_429: "always-busy" on http, says "stays busy (HTTP 429)";
    deep_json: "deep-json" on http and stdio, says "deeper than the limit of 128";
    endless_cursors: "endless-cursors" on http and stdio, says "skills/list has not ended";
    endless_skills: "endless-skills" on http and stdio, says "skills/list has not ended";
    an_endless_directory: "endless-directory" on http and stdio, says "not ended";
}

fn ends_with_a_report(fault: &str, transport: &str, words: &str) {
    let folder = Folder::new();
    let served = (transport == "http").then(|| folder.serve(&["--fault", fault]));
    let command = itself(&format!("serve --stdio --fault {fault}"));
    let target = served.as_ref().map_or(["--stdio", &command], |served| ["--url", &served.url]);
    let done = folder.run(&[
        "run",
        target[0],
        target[1],
        "--timeout",
        "1",
        "--max-message-mib",
        "2",
        "--report",
        "json=report.json",
    ]);
    // A log on stdout is a violation as well.
    done.expect(if fault == "endless-log" { 1 } else { 3 }, words);
    assert!(folder.read("report.json").contains(words));
}

#[test]
fn invalid_utf_8_and_logs_on_stdout_are_violations() {
    for (fault, id) in [("latin-1-message", "mcp.jsonrpc.utf8"), ("logs-to-stdout", "mcp.stdio.clean-stdout")]
    {
        Folder::new()
            .report(&["run", "--stdio", &itself(&format!("serve --stdio --fault {fault}"))])
            .expect(1, &[id]);
    }
}

#[test]
fn a_launch_failure_is_one_error_with_the_status_and_stderr() {
    for (flag, rest) in [("--stdio", ""), ("--launch", "# {dir}"), ("--launch", "# {dir} {port}")] {
        let report =
            Folder::new().report(&["run", flag, &format!("echo no module named x >&2; exit 7 {rest}")]);
        let errors = report.expect(3, &[]).errors();
        assert!(
            matches!(errors[..], [error] if error.contains("exit status: 7") && error.contains("no module named x")),
            "{errors:?}"
        );
    }
}

#[test]
fn a_closed_port_and_a_deadline_exit_3() {
    let folder = Folder::new();
    let gone = folder.serve(&[]).url.clone();
    folder.run(&["run", "--url", &gone]).expect(3, "cannot connect");
    folder
        .run(&["run", "--url", &folder.serve(&["--fault", "silent"]).url, "--deadline", "0.2"])
        .expect(3, "deadline");
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let held = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        holds()
    });
    assert!(held, "{what}");
}

fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

#[test]
fn no_grandchild_outlives_a_run() {
    let folder = Folder::new();
    let server = format!("sleep 600 >/dev/null & echo $! >>pids; {}", itself("serve --stdio"));
    folder.run(&["run", "--stdio", &server]).expect(0, "PASS");
    wait_until("every helper has ended", || !folder.read("pids").lines().any(is_running));
}

#[test]
fn ctrl_c_ends_every_child_and_still_writes_the_report() {
    for (command, flag, placeholders) in
        [("run", "--stdio", ""), ("run", "--driver", ""), ("fuzz", "--launch", "# {dir} {port}")]
    {
        let folder = Folder::new();
        let hanging = format!("sleep 600 & echo $! >draft; mv draft pid; wait {placeholders}");
        let mut run = folder
            .command(&[command, flag, &hanging, "--report", "json=report.json"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the target has started", || folder.path("pid").exists());
        assert!(is_running(folder.read("pid").trim()));
        assert!(
            Command::new("sh").args(["-c", &format!("kill -INT {}", run.id())]).status().unwrap().success()
        );
        assert_eq!(run.wait().unwrap().code(), Some(3));
        assert!(folder.read("report.json").contains("interrupted"));
        wait_until("the grandchild has ended", || !is_running(folder.read("pid").trim()));
    }
}
