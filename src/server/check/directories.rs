//! The directory reads of one skill, held against its manifest.

use std::collections::{BTreeMap, BTreeSet};

use super::{files, listing, resources, shown};
use crate::server::observation::{Entry, Manifest, is_directory, uri};
use crate::server::probe::skill_reads::Directory;
use crate::spec::rules;
use crate::verdict::{Evidence, Findings};
use crate::wire::ErrorCode;
use crate::wire::json::{field, member};

pub fn check(findings: &Findings, entry: &Entry, directory: &Directory) {
    let prefix = if directory.path.is_empty() { String::new() } else { format!("{}/", directory.path) };
    // Each name that the manifest puts here, and whether it is a directory.
    let below = entry.files().iter().filter_map(|file| file.path().strip_prefix(&prefix));
    let due: BTreeMap<_, _> =
        below.map(|rest| rest.split_once('/').map_or((rest, false), |(name, _)| (name, true))).collect();
    let refusal = directory.paging.refused.as_ref().and_then(|refusal| refusal.error_code());
    let rule = if prefix.is_empty() || refusal == Some(ErrorCode::METHOD_NOT_FOUND) {
        rules::SKILLS_DIR_IMPLEMENTED
    } else if due.is_empty() && entry.manifest != Manifest::Dynamic {
        rules::SKILLS_DIR_EMPTY
    } else {
        rules::SKILLS_DIR_EVERY_DIRECTORY
    };
    listing::paging(findings, &directory.uri, &directory.paging, rule, rules::SKILLS_DIR_PAGINATION);
    let Some(first_page) = directory.pages.first() else { return };
    let at = findings.on(first_page).about(&directory.uri);
    let mut seen = BTreeSet::new();
    for (page, child) in directory.children() {
        let Some(child_uri) = field(child, "uri").as_str() else { continue };
        let Some(name) =
            uri::inside(&directory.uri, child_uri.trim_end_matches('/')).filter(|name| !name.contains('/'))
        else {
            continue;
        };
        let at = at.about(child_uri).with(Evidence::Exchange(page, None));
        match due.get(&*name) {
            Some(true) => {
                _ = at.check(
                    rules::SKILLS_DIR_SUBDIR_MIME_TYPE,
                    is_directory(child),
                    "inode/directory",
                    shown(member(child, "mimeType")),
                )
            }
            Some(false) if is_directory(child) => {
                at.fail(rules::SKILLS_DIR_SUBDIR_MIME_TYPE, "a file's own type", "inode/directory")
            }
            Some(false) => at.pass(rules::SKILLS_MANIFEST_COMPLETE),
            None if is_directory(child) || entry.files().is_empty() => {}
            // The manifest's own rule reports a missing SKILL.md.
            None if prefix.is_empty() && name == "SKILL.md" => {}
            None => files::omitted(at, &format!("{prefix}{name}"), "a directory read lists it"),
        }
        if let Some(file) = entry.file(&[&*prefix, &name].concat()) {
            resources::size(at, file, child);
        }
        if prefix.is_empty() && name == "SKILL.md" {
            resources::skill_md(at, entry, child);
        }
        if !seen.insert(name) && directory.paging.pages > 1 {
            at.fail(rules::SKILLS_DIR_PAGINATION, "each child once", "the child on two pages");
        }
    }
    if directory.paging.is_complete && !due.is_empty() {
        let missing = due.keys().find(|name| !seen.contains(**name));
        at.check(
            rules::SKILLS_DIR_ALL_CHILDREN,
            missing.is_none(),
            "every child that the manifest implies",
            format_args!("no {}", missing.unwrap_or(&"")),
        );
    }
}
