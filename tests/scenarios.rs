//! Each built-in scenario against the reference server and the built-in snapshots.

use skillproof::libtest_mimic::{Arguments, run};

fn main() {
    let trials = skillproof::trials(["--strict"]).expect("the arguments are right");
    assert!(
        !trials.iter().any(|trial| trial.has_ignored_flag()),
        "the reference server plays every scenario"
    );
    run(&Arguments::from_args(), trials).exit();
}
