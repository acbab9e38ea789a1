//! What a server declares when a conversation opens.

use super::wire::is_legal_key;
use super::{items, shown};
use crate::finding::Ledger;
use crate::probe::Content;
use crate::probe::opening::{capabilities, extension};
use crate::spec::Lane;
use crate::transcript::Exchange;

pub fn opening(ledger: &Ledger, opening: &Exchange) {
    let (at, capabilities) = (ledger.on(opening), capabilities(opening));
    if opening.request.lane == Lane::Modern {
        let versions = opening.result().map_or(&[][..], |result| items(&result["supportedVersions"]));
        let is_whole = capabilities.is_object() && !versions.is_empty();
        at.check(
            "mcp.discover.implemented",
            is_whole,
            "a result with supportedVersions and capabilities",
            opening.outcome(),
        );
        for key in capabilities["extensions"].as_object().into_iter().flat_map(|extensions| extensions.keys())
        {
            at.check(
                "mcp.extension.identifier",
                is_legal_key(key) && key.contains('/'),
                "an identifier such as com.example/name",
                key,
            );
        }
    }
    let Some(settings) = extension(opening) else { return };
    at.pass("skills.cap.declared");
    at.check(
        "skills.cap.resources",
        capabilities["resources"].is_object(),
        "a resources capability",
        shown(capabilities.get("resources")),
    );
    at.check("skills.cap.object", settings.is_object(), "an object", settings);
    let Some(members) = settings.as_object() else { return };
    let is_wrapper = |(key, value): &(&String, &serde_json::Value)| {
        value.get("directoryRead").is_some() || matches!(key.as_str(), "config" | "settings")
    };
    at.check(
        "skills.cap.inline-settings",
        !members.iter().any(|member| is_wrapper(&member)),
        "settings as direct members",
        settings,
    );
    match members.get("directoryRead") {
        Some(value) => _ = at.check("skills.cap.directory-read-type", value.is_boolean(), "a boolean", value),
        None => ledger
            .not_applicable(["skills.cap.directory-read-type"], "The server does not set directoryRead."),
    }
}

/// Judges the read of `skill://index.json` on a server without `skills/list`, and tells whether it is on that draft.
pub fn old_draft(ledger: &Ledger, index: &Exchange) -> bool {
    let is_index = Content::of(index).is_some_and(|(_, bytes)| {
        serde_json::from_slice::<serde_json::Value>(&bytes).is_ok_and(|index| index["skills"].is_array())
    });
    if is_index {
        let actual = "skill://index.json, from a withdrawn draft; no host of the final extension will find these skills";
        ledger.on(index).fail(
            "skills.draft.index-json",
            "the extension declared, with skills/list and skills/get",
            actual,
        );
    }
    is_index
}
