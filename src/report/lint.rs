//! What `lint` adds to a report, and its text form: each problem under its source line.

use std::collections::BTreeMap;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Policy, Report, Status, terminal};
use crate::finding::{Example, Location};
use crate::text::{count, one_line};

/// Further warnings and notes of one rule take a line each.
const SHOWN_IN_FULL: usize = 3;
const LINE_WIDTH: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Valid, but not portable, or not looked at. Changes no status.
    Note,
    Warn,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SkillStatus {
    Ok,
    Warn,
    Fail,
}

/// Part of a line, safe to print, and the bytes of it that are at fault.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub text: String,
    pub marked: Range<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub requirement: String,
    pub severity: Severity,
    /// A problem of a whole file or folder is at line 1, column 1.
    #[serde(flatten)]
    pub location: Location,
    pub message: String,
    pub mend: String,
    /// The baseline excuses it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expected_failure: bool,
    /// What a baseline entry names: the skill's SKILL.md, or else the place itself.
    #[serde(skip)]
    pub subject: String,
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ManifestFile {
    /// Relative to the skill's folder.
    pub path: String,
    pub digest: String,
    pub size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LintedSkill {
    /// The skill's folder.
    pub path: String,
    pub status: SkillStatus,
    /// Null if it cannot be read.
    pub frontmatter: Option<Map<String, Value>>,
    /// SKILL.md first, then by path. Null if the skill is over a limit or a file cannot be read.
    pub manifest: Option<Vec<ManifestFile>>,
    pub problems: Vec<Problem>,
}

/// The `skills` row of a package's publish checks. Waivers and baselines do not change it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LintedPackage {
    pub path: String,
    pub ok: bool,
    pub message: String,
}

/// What `lint` found around the skills.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Tree {
    pub packages: Vec<LintedPackage>,
    pub problems: Vec<Problem>,
    /// Ignored folders and links that were not searched.
    pub not_searched: Vec<String>,
}

impl Problem {
    pub fn is_excused_by(&self, policy: &Policy) -> bool {
        policy.baseline.excuses(&self.requirement, &self.subject)
    }

    fn example(&self) -> Example {
        Example {
            subject: self.subject.clone(),
            expected: self.mend.clone(),
            actual: self.message.clone(),
            exchange: None,
            location: Some(self.location.clone()),
            replay: None,
        }
    }

    fn level(&self) -> (Level<'static>, &'static str) {
        match self.severity {
            _ if self.expected_failure => (Level::WARNING, "known"),
            Severity::Fail => (Level::ERROR, "error"),
            Severity::Warn => (Level::WARNING, "warning"),
            Severity::Note => (Level::NOTE, "note"),
        }
    }

    fn in_full(&self) -> String {
        let (level, label) = self.level();
        let title = level.with_name(label).primary_title(one_line(&self.message)).id(&self.requirement);
        let Location { file, line, column } = &self.location;
        let (origin, help) = (Origin::path(one_line(file)), Level::HELP.message(one_line(&self.mend)));
        let renderer = Renderer::styled().term_width(LINE_WIDTH);
        let Some(Excerpt { text, marked }) = &self.excerpt else {
            return renderer.render(&[title.element(origin).element(help)]) + "\n";
        };
        // A snippet would take its column from the excerpt, so the origin is given apart. The renderer
        // then starts the snippet with a `:::` line, as for a second file.
        let snippet =
            Snippet::source(text).line_start(*line).annotation(AnnotationKind::Primary.span(marked.clone()));
        let group = title.element(origin.line(*line).char_column(*column)).element(snippet).element(help);
        let is_wanted = |line: &&str| anstream::adapter::strip_str(line).to_string().trim() != ":::";
        renderer.render(&[group]).lines().filter(is_wanted).flat_map(|line| [line, "\n"]).collect()
    }

    fn in_brief(&self) -> String {
        let Location { file, line, column } = &self.location;
        one_line(&format!(
            "{}[{}] {file}:{line}:{column}: {}",
            self.level().1,
            self.requirement,
            self.message
        ))
    }
}

impl Report {
    /// Adds the skills to a judged report. Every problem becomes an example, so that no format drops one.
    pub fn with_lint(mut self, skills: Vec<LintedSkill>, tree: Tree) -> Self {
        (self.skills, self.tree) = (Some(skills), Some(tree));
        let mut results = std::mem::take(&mut self.results);
        for outcome in results.iter_mut().filter(|outcome| outcome.violations > 0) {
            let is_news = |problem: &&Problem| {
                problem.requirement == outcome.requirement
                    && problem.expected_failure == outcome.expected_failure
            };
            outcome.examples = self.problems().filter(is_news).map(Problem::example).collect();
            outcome.note = None;
        }
        Self { results, ..self }
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = &Problem> {
        let of_skills = self.skills.iter().flatten().flat_map(|skill| &skill.problems);
        self.tree.iter().flat_map(|tree| &tree.problems).chain(of_skills)
    }
}

/// Notes first and failures last, where the eye lands.
pub fn render(report: &Report, verbose: bool) -> String {
    let mut lines = vec![terminal::heading(report)];
    let mut lesser = BTreeMap::<_, Vec<_>>::new();
    let is_failure = |problem: &&Problem| problem.severity == Severity::Fail && !problem.expected_failure;
    for problem in report.problems().filter(|problem| !is_failure(problem)) {
        lesser.entry((problem.severity, &problem.requirement)).or_default().push(problem);
    }
    for problems in lesser.values() {
        let (first, rest) =
            problems.split_at(problems.len().min(if verbose { usize::MAX } else { SHOWN_IN_FULL }));
        lines.extend(first.iter().map(|problem| problem.in_full()));
        lines.extend(rest.iter().map(|problem| problem.in_brief()));
        lines.extend((!rest.is_empty()).then(String::new));
    }
    lines.extend(report.problems().filter(is_failure).map(Problem::in_full));
    lines.extend(terminal::problems_of_the_run(report).iter().map(|text| format!("{}\n", text.trim_start())));
    if verbose {
        lines.extend(inventory(report));
    }
    lines.push(format!("{} {}", terminal::verdict_word(report), one_line(&report.summary)));
    let packages = report.tree.as_ref().map_or(&[][..], |tree| &tree.packages);
    let has_failure = report.problems().any(|problem| is_failure(&problem));
    for LintedPackage { path, ok, message } in packages {
        if packages.len() > 1 {
            lines.push(format!("package {}", one_line(path)));
        }
        if !ok && !has_failure {
            lines.push("A package host knows no waiver or baseline:".into());
        }
        lines.push(format!("skills {:4} {}", if *ok { "ok" } else { "fail" }, one_line(message)));
    }
    lines.join("\n") + "\n"
}

/// Each skill, what was not searched, and the rules that did not apply.
fn inventory(report: &Report) -> Vec<String> {
    let row = |label: &str, text: &str| format!("{label:14} {}", one_line(text));
    let skills = report.skills.iter().flatten().map(|skill| {
        let files = skill.manifest.as_ref().map(|files| format!(" ({})", count(files.len(), "file")));
        row(["ok", "warn", "fail"][skill.status as usize], &(skill.path.clone() + &files.unwrap_or_default()))
    });
    let skipped =
        report.tree.iter().flat_map(|tree| &tree.not_searched).map(|path| row("not searched", path));
    let idle = report.results.iter().filter(|outcome| outcome.status > Status::Pass).map(|outcome| {
        let why = outcome.note.as_deref().unwrap_or_default();
        row(outcome.status.name(), &format!("{}: {why}", outcome.requirement))
    });
    skills.chain(skipped).chain(idle).chain([String::new()]).collect()
}
