//! Whether a client in a browser can use a server that offers CORS. One that offers none is told nothing.

use super::base::http::must_refuse_an_origin_with_403;
use crate::server::probe::cors::{Visit, allows_its_origin};
use crate::server::probe::survey::Survey;
use crate::spec::{Lane, Rule, rules};
use crate::verdict::Findings;
use crate::wire::Exchange;

const HEADERS: Rule = rules::MCP_HTTP_CORS_HEADERS;
const CHALLENGE: Rule = rules::MCP_HTTP_CORS_CHALLENGE;
const AUTHORIZATION: &str = "Authorization";

/// The headers that a page must be allowed to send, sorted as a browser sorts them.
pub fn needed_headers(survey: &Survey, sends_authorization: bool) -> Vec<&'static str> {
    let (is_modern, has) = (survey.lane == Lane::Modern, |name| survey.template.header(name).is_some());
    let headers = [
        (AUTHORIZATION, sends_authorization),
        ("Content-Type", true),
        ("Mcp-Method", is_modern),
        ("Mcp-Name", is_modern),
        ("MCP-Protocol-Version", has("mcp-protocol-version")),
        ("Mcp-Session-Id", has("mcp-session-id")),
    ];
    headers.into_iter().filter(|(_, is_needed)| *is_needed).map(|(name, _)| name).collect()
}

/// For a request that the server has served when it had no Origin. The server may allow this one or not.
pub fn served_or_forbidden(findings: &Findings, exchange: &Exchange) {
    let is_refused_otherwise =
        exchange.result().is_none() && exchange.status().is_some_and(|status| status != 403);
    if is_refused_otherwise && must_refuse_an_origin_with_403(&exchange.request) {
        let origin = exchange.request.header("origin").unwrap_or_default();
        findings.on(exchange).about("the endpoint").ambiguous(
            rules::MCP_HTTP_ORIGIN_STATUS,
            "a result, or HTTP 403 if this Origin is not allowed",
            format_args!("{}, for Origin: {origin}", exchange.outcome()),
        );
    }
}

pub fn check(findings: &Findings, visits: &[Visit], needed: &[&str]) {
    for visit in visits.iter().filter(|visit| visit.is_offered_cors()) {
        preflight(findings, &visit.preflight, needed);
        challenge(findings, &visit.request);
    }
    match visits.iter().flat_map(Visit::exchanges).find(|exchange| exchange.status().is_none()) {
        Some(lost) => findings.untested([HEADERS, CHALLENGE], &format!("No answer: {}.", lost.outcome())),
        None if visits.iter().any(Visit::is_offered_cors) => {
            findings.not_applicable([CHALLENGE], "A request with no token got no challenge.")
        }
        None => {
            findings.not_applicable([HEADERS, CHALLENGE], "The server offers no CORS to the origins tried.")
        }
    }
}

/// The values of all lines of a header, as one list.
fn list(exchange: &Exchange, header: &str) -> String {
    let lines = exchange.answer.head.iter().flat_map(|(_, headers)| headers.get_all(header));
    Vec::from_iter(lines.map(|line| String::from_utf8_lossy(line.as_bytes()))).join(", ")
}

/// By the Fetch standard, `*` stands for every header but `Authorization`.
fn includes(list: &str, name: &str) -> bool {
    let mut items = list.split(',').map(str::trim);
    items.any(|item| item.eq_ignore_ascii_case(name) || (item == "*" && name != AUTHORIZATION))
}

fn preflight(findings: &Findings, exchange: &Exchange, needed: &[&str]) {
    let Some(status) = exchange.status() else { return };
    let (at, allowed) = (findings.on_envelope(exchange), list(exchange, "access-control-allow-headers"));
    let missing = Vec::from_iter(needed.iter().copied().filter(|name| !includes(&allowed, name)));
    let expected = format_args!("a preflight that allows {}", needed.join(", "));
    if !allows_its_origin(exchange) {
        at.fail(
            HEADERS,
            expected,
            format_args!("HTTP {status} with no Access-Control-Allow-Origin, which a POST gets"),
        );
    } else if !missing.is_empty() {
        at.fail(
            HEADERS,
            expected,
            format_args!("Access-Control-Allow-Headers without {}", missing.join(", ")),
        );
    } else {
        at.check(HEADERS, (200..300).contains(&status), expected, format_args!("HTTP {status}"));
    }
}

fn challenge(findings: &Findings, exchange: &Exchange) {
    if exchange.status() != Some(401) || exchange.header("www-authenticate").is_none() {
        return;
    }
    let at = findings.on_envelope(exchange).about("the endpoint");
    let expected = "a 401 whose WWW-Authenticate a page may read";
    if allows_its_origin(exchange) {
        let is_exposed = includes(&list(exchange, "access-control-expose-headers"), "WWW-Authenticate");
        at.check(CHALLENGE, is_exposed, expected, "no Access-Control-Expose-Headers that names it");
    } else {
        at.fail(CHALLENGE, expected, "a 401 with no Access-Control-Allow-Origin, which the preflight gets");
    }
}
