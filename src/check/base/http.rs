//! The HTTP endpoint: foreign origins, and traffic of earlier revisions.

use http::Method;

use super::Question;
use crate::finding::Certainty;
use crate::probe::INVENTED;
use crate::probe::survey::Survey;

pub fn questions(survey: &Survey) -> Vec<Question> {
    // A public server may count every origin as valid; a local one that does is open to DNS rebinding.
    let certainty = if survey.is_loopback { Certainty::Violation } else { Certainty::Doubt };
    let lookalike = survey.requests().take(1).map(|request| {
        ("an Origin that begins like a local one", request, "http://localhost.skillproof.invalid")
    });
    let plain = survey.requests().map(|request| ("a foreign Origin", request, "http://skillproof.invalid"));
    let foreign = plain.chain(lookalike).map(|(what, request, origin)| {
        Question::new(what, request.with_header("origin", origin).malformed(), move |ledger, exchange| {
            let at = ledger.on(exchange).about("the endpoint");
            if exchange.result().is_some() {
                return at.offend("mcp.http.origin-checked", certainty, &"HTTP 403", &exchange.outcome());
            }
            at.pass("mcp.http.origin-checked");
            at.check(
                "mcp.http.origin-status",
                exchange.status() == Some(403),
                "HTTP 403",
                exchange.outcome(),
            );
        })
    });
    let mut questions: Vec<_> = foreign.collect();
    if survey.has_legacy_lane {
        return questions;
    }
    for verb in [Method::GET, Method::DELETE] {
        questions.push(Question::new(
            verb.as_str(),
            survey.template.clone().with_verb(verb.clone()),
            |ledger, exchange| {
                ledger.on(exchange).check(
                    "mcp.http.get-delete",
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
            "mcp.http.no-resume",
        ));
        questions.push(Question::new(
            "a session id",
            request.with_header("mcp-session-id", INVENTED).malformed(),
            |ledger, exchange| {
                let sends_one = exchange.header("mcp-session-id").is_some();
                let actual = format_args!(
                    "{}{}",
                    exchange.outcome(),
                    if sends_one { " with Mcp-Session-Id" } else { "" }
                );
                ledger.on(exchange).check(
                    "mcp.http.no-session",
                    exchange.result().is_some() && !sends_one,
                    "a result, with no session id",
                    actual,
                );
            },
        ));
    }
    questions
}
