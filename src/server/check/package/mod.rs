//! The contract of a package host.

pub mod due;
pub mod gate;
pub mod leaks;
pub mod publish;
pub mod scope;
pub mod search;
pub mod uris;
pub mod view;

use std::fmt;

use serde_json::Value;

use crate::server::check::items;
use crate::server::probe::tool_result::names;
use crate::spec::{self, Rule, rules};
use crate::verdict::{Certainty, Evidence, Findings};
use crate::wire::Exchange;

/// Rules of the specs that break when a skill is not served as it was published.
const FIDELITY: [Rule; 10] = [
    rules::SKILLS_FORMAT_VALID,
    rules::SKILLS_LOAD_VALID_SERVED,
    rules::SKILLS_URI_FILE_PATH,
    rules::SKILLS_READ_BYTES_PRESERVED,
    rules::SKILLS_ENTRY_FRONTMATTER_IDENTICAL,
    rules::SKILLS_MANIFEST_COMPLETE,
    rules::SKILLS_MANIFEST_DIGEST_FORMAT,
    rules::SKILLS_MANIFEST_DIGEST_MATCHES,
    rules::SKILLS_MANIFEST_SIZE_PRESENT,
    rules::SKILLS_MANIFEST_SIZE_MATCHES,
];

/// A `search` that opens no file for anyone is no fault of scoping.
fn causes_of_refusal(exchange: &Exchange) -> &'static [Rule] {
    if exchange.request.uri().is_none() { &[rules::PKG_SEARCH_1] } else { &[] }
}

/// The rules of the specs whose breach, in an audit made for this rule of the contract, is that rule's finding.
/// Any other breach is a fault of its own, such as a wrong digest.
fn symptoms(rule: Rule) -> &'static [Rule] {
    match rule {
        rules::PKG_URI_1 => &[rules::SKILLS_URI_FILE_PATH],
        rules::PKG_LAYOUT_1 | rules::PKG_LAYOUT_4 => &[rules::SKILLS_LOAD_VALID_SERVED],
        _ => &[
            rules::SKILLS_FORMAT_VALID,
            rules::SKILLS_LOAD_VALID_SERVED,
            rules::SKILLS_READ_BYTES_PRESERVED,
            rules::SKILLS_MANIFEST_COMPLETE,
        ],
    }
}

/// Judges a rule of the contract by an audit of what it covers, which has verified this many skills.
pub fn judge_by_audit(rule: Rule, subject: &str, audit: &mut Findings, verified: u64) -> Findings {
    let (findings, offended) = (Findings::default(), audit.offended(Certainty::Violation));
    if let Some(id) = symptoms(rule).iter().chain(&FIDELITY).find(|id| offended.contains(id)) {
        let examples = audit.tally(*id).offences.into_values().filter_map(|offence| offence.example);
        let example =
            examples.min_by_key(|example| example.oddness()).expect("the first offence has an example");
        findings
            .about(&example.subject)
            .with(Evidence::Story(&example.story, example.exchange.as_ref()))
            .unless_caused_by(if symptoms(rule).contains(id) { &[] } else { &FIDELITY })
            .fail(rule, &example.expected, &example.actual);
        audit.blame(symptoms(rule), std::slice::from_ref(&spec::requirement(rule).id));
    } else if verified > 0 {
        findings.about(subject).pass(rule);
    }
    findings
}

/// A request in a few words.
fn describe(exchange: &Exchange) -> String {
    let arguments = &exchange.request.json()["params"]["arguments"];
    match exchange.request.uri() {
        Some(uri) => format!("{} {uri}", exchange.request.method()),
        None if arguments.is_object() => format!("search {arguments}"),
        None => exchange.request.method_name().into(),
    }
}

/// A tool's error may come in several blocks, of which the first need not hold the message.
fn refusal(exchange: &Exchange) -> impl fmt::Display {
    fmt::from_fn(|formatter| {
        let Some(result) = exchange.result() else { return write!(formatter, "{}", exchange.outcome()) };
        let blocks = text_blocks(result);
        match blocks.iter().find(|block| block.to_lowercase().starts_with("error")) {
            Some(message) => write!(formatter, "the tool error {message:?}"),
            None if blocks.is_empty() => write!(formatter, "the tool error {result}"),
            None => write!(formatter, "the tool error {:?}", blocks.join("\n")),
        }
    })
}

fn text_blocks(result: &Value) -> Vec<&str> {
    items(&result["content"]).iter().filter_map(|block| block["text"].as_str()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::wire::{Answer, Method, Request};

    #[test]
    fn a_tool_error_is_quoted_with_its_message_in_whichever_block() {
        for (blocks, quoted) in [
            (["conversationId: 7", "Error: Unknown file."], r#""Error: Unknown file.""#),
            (["conversationId: 7", "No such file."], r#""conversationId: 7\nNo such file.""#),
        ] {
            let request = Request::modern(Method::ToolsCall, json!({"name": "search"}));
            let content = blocks.map(|text| json!({"type": "text", "text": text}));
            let response = json!({"id": request.id(), "result": {"content": content, "isError": true}});
            let answer = Answer { messages: vec![response], ..Answer::default() };
            assert_eq!(
                refusal(&Exchange { request, answer }).to_string(),
                format!("the tool error {quoted}")
            );
        }
    }
}
