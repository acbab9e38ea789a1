//! The rules that revisions' files state as JSON Schemas.

use serde_json::Value;

use crate::server::check::items;
use crate::spec::{Each, Finding, Lane, Revision, SchemaRule, Standing};
use crate::verdict::{Findings, Recorder};
use crate::wire::json::field;
use crate::wire::{Exchange, Method};

/// Returns the members that a binding rule found fault with, so that the wire schema need not repeat it.
pub fn check(findings: &Findings, exchange: &Exchange, revision: Revision) -> Vec<String> {
    let mut faulted = Vec::new();
    let Some(result) = exchange.result().filter(|result| field(result, "resultType") != "input_required")
    else {
        return faulted;
    };
    let (at, lane) = (findings.on(exchange), exchange.request.lane);
    let entries = match exchange.request.method() {
        Method::SkillsList => items(field(result, "skills")),
        Method::SkillsGet => std::slice::from_ref(field(result, "skill")),
        _ => &[],
    };
    for rule in revision.schema_rules() {
        let mut members = Vec::new();
        match rule.each {
            Each::Entry => {
                for entry in entries {
                    members.extend(judge_part(at, rule, lane, entry));
                }
            }
            Each::File => {
                for file in entries.iter().flat_map(|entry| items(field(entry, "resources"))) {
                    members.extend(judge_part(at, rule, lane, file));
                }
            }
            each if each.method() == Some(exchange.request.method_name()) => {
                members = judge(at, rule, lane, result);
            }
            _ => {}
        }
        if !members.is_empty()
            && rule.requirement.is_binding()
            && revision.standing(&rule.requirement) != Standing::NotYet
        {
            faulted.append(&mut members);
        }
    }
    faulted
}

/// A part with no URI is no entry or file, and other rules say so.
fn judge_part(at: Recorder, rule: &SchemaRule, lane: Lane, part: &Value) -> Vec<String> {
    match field(part, "uri").as_str() {
        Some(uri) => judge(at.about(uri).showing(part), rule, lane, part),
        None => Vec::new(),
    }
}

fn judge(at: Recorder, rule: &SchemaRule, lane: Lane, value: &Value) -> Vec<String> {
    match rule.judge(lane, value) {
        Finding::NotMet => {}
        Finding::Holds => at.pass(rule.requirement.id),
        Finding::Broken(mismatches) => {
            at.fail(rule.requirement.id, rule.expectation(), &mismatches[0]);
            return mismatches.iter().map(|mismatch| mismatch.member().into()).collect();
        }
    }
    Vec::new()
}
