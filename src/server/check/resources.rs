//! How a skill's SKILL.md is described as a resource.

use serde_json::Value;

use super::shown;
use crate::server::observation::{Entry, ManifestItem, uri};
use crate::spec::rules;
use crate::verdict::Recorder;
use crate::wire::json::{field, member};

const PREFIX: &str = "io.modelcontextprotocol.skills/";

pub fn skill_md(at: Recorder, entry: &Entry, resource: &Value) {
    let frontmatter = entry.frontmatter();
    for (id, key) in
        [(rules::SKILLS_RESOURCE_NAME, "name"), (rules::SKILLS_RESOURCE_DESCRIPTION, "description")]
    {
        if let Some(due) = frontmatter[key].as_str() {
            let is_same = field(resource, key).as_str().is_some_and(|given| given.trim() == due.trim());
            at.check(id, is_same, &frontmatter[key], shown(member(resource, key)));
        }
    }
    for key in field(resource, "_meta").as_object().into_iter().flat_map(|members| members.keys()) {
        // A gateway's notes belong under its own prefix, so only skill data is judged.
        let name = key.rsplit('/').next().unwrap_or_default();
        if key.starts_with(PREFIX) || name == "frontmatter" || frontmatter.get(name).is_some() {
            at.check(
                rules::SKILLS_RESOURCE_META_PREFIX,
                key.starts_with(PREFIX),
                format_args!("{PREFIX}{name}"),
                key,
            );
        }
    }
}

/// A resource's `size` is advice, so one that is unlike the manifest's only warns.
pub fn size(at: Recorder, file: &ManifestItem, resource: &Value) {
    if let Some((listed, due)) =
        field(resource, "size").as_f64().zip(file.size()).filter(|(listed, due)| *listed != *due as f64)
    {
        let expected =
            format_args!("{due} bytes, as the manifest says, unless the server was deployed meanwhile");
        at.ambiguous(
            rules::SKILLS_MANIFEST_SIZE_MATCHES,
            expected,
            format_args!("a resource of size {listed}"),
        );
    }
}

/// What a skill's manifest says of a resource inside the skill.
pub enum Listed {
    InTheManifest,
    /// Its path.
    Omitted(String),
    Unknown,
}

/// Judges an item of `resources/list` inside a skill.
pub fn listed(at: Recorder, entry: &Entry, resource_uri: &str, resource: &Value) -> Listed {
    let Some(path) = uri::inside(entry.root(), resource_uri) else { return Listed::Unknown };
    if path == "SKILL.md" {
        skill_md(at, entry, resource);
    }
    match entry.file(&path) {
        Some(file) => {
            size(at, file, resource);
            if path != "SKILL.md" {
                at.pass(rules::SKILLS_MANIFEST_COMPLETE);
            }
            Listed::InTheManifest
        }
        // The manifest's own rule reports a missing SKILL.md.
        None if path != "SKILL.md" && entry.omits(&path) => Listed::Omitted(path.into()),
        None => Listed::Unknown,
    }
}
