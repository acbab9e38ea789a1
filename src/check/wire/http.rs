//! How an answer travels over Streamable HTTP.

use crate::finding::Ledger;
use crate::spec::Lane;
use crate::transcript::{Exchange, Flaw, Intent, is_response};

pub fn check(ledger: &Ledger, exchange: &Exchange) {
    let Some(status) = exchange.status().filter(|_| exchange.request.intent == Intent::Sound) else { return };
    let (at, media) = (ledger.on_envelope(exchange), exchange.media_type().unwrap_or_default());
    let is_modern = exchange.request.lane == Lane::Modern;
    let is_sent_elsewhere = (300..400).contains(&status) || status == 405;
    at.check(
        "mcp.http.post-endpoint",
        !is_sent_elsewhere,
        "an answer at the same endpoint",
        format_args!("HTTP {status}"),
    );
    if status < 300 || exchange.error_code().is_some() {
        let is_allowed = matches!(media.as_str(), "application/json" | "text/event-stream");
        at.check(
            "mcp.http.content-type",
            is_allowed,
            "application/json or text/event-stream",
            format_args!("{media:?}"),
        );
    }
    if is_modern
        && exchange.result().is_some()
        && matches!(exchange.request.method(), "skills/list" | "skills/get" | "resources/directory/read")
    {
        at.pass("mcp.http.name-header-not-required");
    }
    if media != "text/event-stream" {
        return;
    }
    let has_ended = !exchange.answer.flaws.contains(&Flaw::StreamLeftOpen);
    at.check(
        "mcp.http.sse-ends",
        has_ended,
        "the stream's end after the response",
        "a stream that stays open",
    );
    if is_modern {
        let is_unbuffered =
            exchange.header("x-accel-buffering").is_some_and(|value| value.eq_ignore_ascii_case(b"no"));
        at.check("mcp.http.sse-buffering", is_unbuffered, "X-Accel-Buffering: no", "no such header");
        // No progress token is sent, and changes belong on a subscription's stream.
        let unrelated =
            exchange.answer.messages.iter().filter(|message| !is_response(message)).find(|message| {
                message["method"].as_str().is_some_and(|method| {
                    ["/progress", "/list_changed", "/updated"].iter().any(|end| method.ends_with(end))
                })
            });
        at.check(
            "mcp.http.sse-related",
            unrelated.is_none(),
            "only notifications about this request",
            crate::check::shown(unrelated),
        );
    }
}
