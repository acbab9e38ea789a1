//! The HTTP endpoint: foreign origins, and traffic of earlier revisions.

use super::Question;
use crate::server::observation::INVENTED;
use crate::server::probe::survey::Survey;
use crate::spec::{Lane, rules};
use crate::verdict::Certainty;
use crate::wire::Request;

const FOREIGN: (&str, &str) = ("a foreign Origin", "http://skillproof.invalid");
const LOOKALIKE: (&str, &str) =
    ("an Origin that begins like a local one", "http://localhost.skillproof.invalid");
/// What a browser sends from a sandboxed frame, which any site can make.
const OPAQUE: (&str, &str) = ("Origin: null", "null");
/// The first version that says which status refuses an Origin.
const STATUS_SINCE: &str = "2025-11-25";

pub fn must_refuse_an_origin_with_403(request: &Request) -> bool {
    let version =
        request.header("mcp-protocol-version").or(request.json()["params"]["protocolVersion"].as_str());
    version.is_none_or(|version| version >= STATUS_SINCE)
}

fn from_origin((what, origin): (&str, &str), request: Request, is_loopback: bool) -> Question {
    // A public server may count every origin as valid; a local one that does is open to DNS rebinding.
    let certainty = if is_loopback { Certainty::Violation } else { Certainty::Ambiguous };
    Question::new(what, request.with_header("origin", origin).malformed(), move |findings, exchange| {
        let (at, request) = (findings.on(exchange).about("the endpoint"), &exchange.request);
        if exchange.result().is_some() {
            let lane = if request.lane == Lane::Legacy { " on the legacy lane" } else { "" };
            let origin = request.header("origin").unwrap_or_default();
            let actual = format_args!("{}, for Origin: {origin}{lane}", exchange.outcome());
            return at.offend(rules::MCP_HTTP_ORIGIN_CHECKED, certainty, &"HTTP 403", &actual);
        }
        at.pass(rules::MCP_HTTP_ORIGIN_CHECKED);
        if must_refuse_an_origin_with_403(request) {
            at.check(
                rules::MCP_HTTP_ORIGIN_STATUS,
                exchange.status() == Some(403),
                "HTTP 403",
                exchange.outcome(),
            );
        }
    })
}

/// A request that the server has served, from each origin that it should refuse.
pub fn from_each_origin(request: &Request, is_loopback: bool) -> [Question; 3] {
    [FOREIGN, LOOKALIKE, OPAQUE]
        .map(|origin| from_origin(origin, request.again(), is_loopback).outside_snapshots())
}

pub fn questions(survey: &Survey) -> Vec<Question> {
    let mut questions = Vec::new();
    for (place, request) in survey.requests().enumerate() {
        let [foreign, lookalike, opaque] = from_each_origin(&request, survey.is_loopback);
        let lookalike = Question { is_in_snapshots: place == 0, ..lookalike };
        questions.extend([Question { is_in_snapshots: true, ..foreign }, lookalike, opaque]);
    }
    if !survey.legacy_lane.is_present() {
        questions.extend(earlier_traffic(survey).into_iter().map(|question| question.if_modern_only(survey)));
    }
    questions
}

/// What a client of the legacy lane would send to a server that has none.
fn earlier_traffic(survey: &Survey) -> Vec<Question> {
    let mut questions = Vec::new();
    for verb in [http::Method::GET, http::Method::DELETE] {
        questions.push(Question::new(
            verb.as_str(),
            survey.template.clone().with_verb(verb.clone()),
            |findings, exchange| {
                findings.on(exchange).check(
                    rules::MCP_HTTP_GET_DELETE,
                    exchange.status() == Some(405),
                    "HTTP 405",
                    exchange.outcome(),
                );
            },
        ));
    }
    for request in survey.requests() {
        questions.push(Question::served(
            "a Last-Event-ID",
            request.again().with_header("last-event-id", "1"),
            rules::MCP_HTTP_NO_RESUME,
        ));
        questions.push(Question::new(
            "a session id",
            request.with_header("mcp-session-id", INVENTED).malformed(),
            |findings, exchange| {
                let sends_one = exchange.header("mcp-session-id").is_some();
                let actual = format_args!(
                    "{}{}",
                    exchange.outcome(),
                    if sends_one { " with Mcp-Session-Id" } else { "" }
                );
                findings.on(exchange).check(
                    rules::MCP_HTTP_NO_SESSION,
                    exchange.result().is_some() && !sends_one,
                    "a result, with no session id",
                    actual,
                );
            },
        ));
    }
    questions
}
