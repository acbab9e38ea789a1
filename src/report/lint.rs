//! What `lint` adds to a report.

use super::Report;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct LintedSkill {}

pub fn render(report: &Report, verbose: bool) -> String {
    super::terminal::render(report, verbose)
}
