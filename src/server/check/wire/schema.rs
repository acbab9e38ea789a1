//! Holds every message against its JSON Schema, to catch what no rule of its own covers.

use serde_json::Value;

use crate::spec::schema::{Mismatch, mismatches};
use crate::spec::{Lane, Revision, rules};
use crate::verdict::{Findings, Recorder};
use crate::wire::json::{field, member};
use crate::wire::{ErrorCode, Exchange, Method, is_response};

/// Fields with rules of their own. Once one of those has spoken, the schema does not repeat it.
const OWN_RULES: [&str; 29] = [
    "supportedVersions",
    "capabilities",
    "io.modelcontextprotocol~1skills",
    "protocolVersion",
    "serverInfo",
    "jsonrpc",
    "id",
    "code",
    "message",
    "resultType",
    "ttlMs",
    "cacheScope",
    "nextCursor",
    "skills",
    "skill",
    "uri",
    "name",
    "description",
    "frontmatter",
    "resources",
    "digest",
    "size",
    "contents",
    "text",
    "blob",
    "_meta",
    "error",
    "params",
    "method",
];

/// What other rules have said about the same exchange.
pub struct Covered {
    /// A rule that is checked in Rust has failed.
    pub has_failure: bool,
    /// The members that a revision's rule has found fault with.
    pub members: Vec<String>,
}

pub fn check(findings: &Findings, exchange: &Exchange, revision: Revision, covered: &Covered) {
    let (at, lane, method) = (findings.on(exchange), exchange.request.lane, exchange.request.method());
    for message in exchange.messages().filter(|message| member(message, "jsonrpc").is_some()) {
        let (definition, part) = match member(message, "result") {
            Some(result) if field(result, "resultType") == "input_required" => {
                ("InputRequiredResult", result)
            }
            Some(result) => (result_definition(method), result),
            None if is_response(message) => ("Error", &message["error"]),
            None => ("JSONRPCNotification", message),
        };
        let schemas = revision.schemas();
        let definition = if schemas.validator(lane, definition).is_some() { definition } else { "Result" };
        let judge = Judge { at, lane, revision, covered };
        // Only published schemas describe whole responses.
        let holds = judge.fits(definition, part)
            && (revision.is_built_in()
                || further_definitions(method, message).iter().all(|(name, part)| judge.fits(name, part)));
        if holds {
            at.pass(rules::MCP_SCHEMA_VALID);
        }
    }
}

fn result_definition(method: Method) -> &'static str {
    match method {
        Method::Discover => "DiscoverResult",
        Method::Initialize => "InitializeResult",
        Method::SkillsList => "ListSkillsResult",
        Method::SkillsGet => "GetSkillResult",
        Method::ResourcesList => "ListResourcesResult",
        Method::TemplatesList => "ListResourceTemplatesResult",
        Method::ResourcesRead => "ReadResourceResult",
        Method::DirectoryRead => "ReadResourceDirectoryResult",
        Method::ToolsList => "ListToolsResult",
        Method::ToolsCall => "CallToolResult",
        Method::PromptsList => "ListPromptsResult",
        Method::PromptsGet => "GetPromptResult",
        Method::Ping | Method::Other => "Result",
    }
}

/// The other published definitions that describe this response, each with the part that it describes.
fn further_definitions(method: Method, message: &Value) -> Vec<(String, &Value)> {
    // JSON-RPC answers an unreadable request with a null id, which the published schemas do not describe.
    if !is_response(message) || message["id"].is_null() {
        return Vec::new();
    }
    if message.get("result").is_some() {
        let own = format!("{}Response", result_definition(method));
        return vec![("JSONRPCResultResponse".into(), message), (own, message)];
    }
    let error = &message["error"];
    let own = match error["code"].as_i64().map(ErrorCode) {
        Some(ErrorCode::HEADER_MISMATCH) => Some(("HeaderMismatchError", message)),
        Some(ErrorCode::MISSING_CAPABILITY) => Some(("MissingRequiredClientCapabilityError", message)),
        Some(ErrorCode::UNSUPPORTED_VERSION) => Some(("UnsupportedProtocolVersionError", message)),
        Some(ErrorCode::INVALID_REQUEST) => Some(("InvalidRequestError", error)),
        Some(ErrorCode::METHOD_NOT_FOUND) => Some(("MethodNotFoundError", error)),
        Some(ErrorCode::INVALID_PARAMS) => Some(("InvalidParamsError", error)),
        Some(ErrorCode::INTERNAL_ERROR) => Some(("InternalError", error)),
        _ => None,
    };
    [("JSONRPCErrorResponse", message)]
        .into_iter()
        .chain(own)
        .map(|(name, part)| (name.into(), part))
        .collect()
}

struct Judge<'a> {
    at: Recorder<'a>,
    lane: Lane,
    revision: Revision,
    covered: &'a Covered,
}

impl Judge<'_> {
    /// If the value does not fit, this notes the first mismatch that no other rule has reported.
    fn fits(&self, definition: &str, value: &Value) -> bool {
        let under = |revision: Revision| {
            revision.schemas().validator(self.lane, definition).map(|validator| mismatches(validator, value))
        };
        let found = under(self.revision).unwrap_or_default();
        if found.is_empty() {
            return true;
        }
        // The rules in Rust know the built-in schemas, and say nothing of what a file's schemas add to them.
        let built_in = under(self.revision.base());
        let is_known = |mismatch: &Mismatch| match &built_in {
            Some(all) => all.iter().any(|known| known.is_about_the_same_as(mismatch)),
            None => true,
        };
        let is_covered = |mismatch: &Mismatch| {
            self.covered.members.iter().any(|member| member == mismatch.member())
                || (self.covered.has_failure && OWN_RULES.contains(&mismatch.member()) && is_known(mismatch))
        };
        if let Some(mismatch) = found.iter().find(|mismatch| !is_covered(mismatch)) {
            self.at.fail(rules::MCP_SCHEMA_VALID, format_args!("the schema of {definition}"), mismatch);
        }
        false
    }
}
