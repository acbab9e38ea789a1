//! What changed between two JSON reports.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{FORMAT_VERSION, Outcome, Report, Status, Verdict};
use crate::text::{self, one_line};

pub fn read(path: &Path) -> Result<Report> {
    let context = || format!("{} is not a report written by --format json", path.display());
    let report: serde_json::Value = serde_json::from_str(&text::read(path)?).with_context(context)?;
    let version = report["version"].as_u64().with_context(context)?;
    ensure!(
        version <= FORMAT_VERSION.into(),
        "{} has format version {version}, which needs a newer skillproof",
        path.display()
    );
    serde_json::from_value(report).with_context(context)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Broke,
    Mended,
    New,
    NoLongerChecked,
}

pub struct Difference {
    pub text: String,
    /// `Fail` if a requirement fails that did not, or fails for a subject for which it did not.
    pub verdict: Verdict,
}

pub fn compare(old: &Report, new: &Report) -> Difference {
    let exercised =
        |report, id: &str| Report::outcome(report, id).filter(|outcome| outcome.status <= Status::Pass);
    let name =
        |report, id: &str| Report::outcome(report, id).map_or("absent", |outcome| outcome.status.name());
    let gone = old.results.iter().filter(|outcome| new.outcome(&outcome.requirement).is_none());
    let (mut changes, mut has_regressed) = (Vec::new(), false);
    for Outcome { requirement: id, rule, .. } in new.results.iter().chain(gone) {
        let (before, after) = (exercised(old, id), exercised(new, id));
        let fresh = after.and_then(|after| first_not_in(after, before));
        let change = match (before, after) {
            (None, None) => continue,
            (None, Some(_)) => Change::New,
            (Some(_), None) => Change::NoLongerChecked,
            (Some(before), Some(after)) if after.status > before.status => Change::Mended,
            (Some(before), Some(after)) if after.status < before.status || fresh.is_some() => Change::Broke,
            (Some(before), after) if first_not_in(before, after).is_some() => Change::Mended,
            _ => continue,
        };
        has_regressed |= change != Change::Mended && after.is_some_and(|after| after.status == Status::Fail);
        let gone = before.filter(|_| change == Change::Mended).and_then(|before| first_not_in(before, after));
        let place = match (gone, fresh) {
            (Some(subject), _) => format!(", no longer at {subject}"),
            (None, fresh) => fresh.map(|subject| format!(" at {subject}")).unwrap_or_default(),
        };
        changes.push((
            change,
            one_line(&format!("  {id}: {} -> {}{place}. {rule}", name(old, id), name(new, id))),
        ));
    }
    changes.sort_by_key(|(change, _)| *change);
    let heading = |age, report: &Report| {
        format!(
            "{age}: {} {}\n     {}",
            report.verdict.name(),
            report.provenance(),
            one_line(&report.summary)
        )
    };
    let mut lines = vec![heading("old", old), heading("new", new)];
    for group in changes.chunk_by(|a, b| a.0 == b.0) {
        lines.push(format!(
            "\n{} ({})",
            ["Broke", "Mended", "New", "No longer checked"][group[0].0 as usize],
            group.len()
        ));
        lines.extend(group.iter().map(|(_, line)| line.clone()));
    }
    lines.extend(changes.is_empty().then(|| "\nNo requirement changed.".into()));
    lines.extend(new.errors.iter().map(|error| format!("\nThe new run is incomplete: {}", one_line(error))));
    Difference { text: lines.join("\n") + "\n", verdict: Verdict::of(has_regressed, &new.errors) }
}

fn first_not_in<'a>(outcome: &'a Outcome, other: Option<&Outcome>) -> Option<&'a String> {
    outcome.subjects.iter().find(|subject| other.is_none_or(|other| !other.subjects.contains(subject)))
}
