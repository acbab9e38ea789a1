//! The publish check, shared by `lint` and the reference server.

use serde_json::{Map, Value};

use crate::fixture::Files;

/// The `skills` row of a package's publish checks.
pub struct PackageCheck {
    pub ok: bool,
    pub message: String,
    /// The folder name and frontmatter of each skill, in name order. Empty unless `ok`.
    pub skills: Vec<(String, Map<String, Value>)>,
}

/// Checks the skills of a package, given all its files.
pub fn check_package(_files: &Files) -> PackageCheck {
    unimplemented!()
}

/// The frontmatter of a skill that may be published, or the message for its first failure.
/// `folder` is the skill's path in `files`, such as `skills/hello-skill`.
pub fn check_skill(_files: &Files, _folder: &str) -> Result<Map<String, Value>, String> {
    unimplemented!()
}
