//! The `search` fallback, for hosts that do not speak the extension.

use std::fmt;

use super::view::finds;
use super::{FIDELITY, describe, names, refusal, text_blocks};
use crate::server::check::items;
use crate::server::observation::uri;
use crate::server::probe::search::{Fallback, start_of, success};
use crate::server::probe::tool_result::Texts;
use crate::skill::fixture::PackageName;
use crate::spec::{Rule, rules};
use crate::verdict::{Findings, Recorder};
use crate::wire::Exchange;

const RULE: Rule = rules::PKG_SEARCH_1;
/// `search` may openly refuse a file of more bytes than this.
const LARGE: usize = 8 * 1024;

/// The text blocks, or the refusal.
fn shown(exchange: &Exchange) -> impl fmt::Display {
    fmt::from_fn(|formatter| {
        let Some(result) = success(exchange) else { return write!(formatter, "{}", refusal(exchange)) };
        match &text_blocks(result)[..] {
            [] => write!(formatter, "{result}"),
            blocks => write!(formatter, "{:?}", blocks.join("\n")),
        }
    })
}

fn says_it_is_cut(texts: &Texts, exchange: &Exchange) -> bool {
    let is_flagged =
        exchange.result().is_some_and(|result| result.to_string().contains(r#""truncated":true"#));
    is_flagged || texts.any(|text| text != "truncated" && text.to_lowercase().contains("truncat"))
}

fn is_refused_for_its_size(exchange: &Exchange) -> bool {
    if success(exchange).is_some() {
        return false;
    }
    let words = refusal(exchange).to_string().to_lowercase();
    ["too large", "too long", "too big", "larger", "limit", "exceed", "size"]
        .iter()
        .any(|word| words.contains(word))
}

/// Whether wide characters go on after a replacement character. At the very end, one only marks the cut.
fn has_a_broken_character(text: &str) -> bool {
    text.split(char::REPLACEMENT_CHARACTER)
        .skip(1)
        .any(|after| after.starts_with(|next: char| next.len_utf8() == 4))
}

pub fn check(findings: &Findings, view: &str, package: &PackageName, fallback: &Fallback) {
    let subject = format!("{package} in {view}");
    discovered(findings, &subject, package, fallback);
    for (path, written, exchange) in &fallback.files {
        let subject = format!("{package}#skills/{path} in {view}");
        if written.len() > LARGE && is_refused_for_its_size(exchange) {
            findings.refused_size(
                "bytes in a file, by search",
                written.len(),
                &refusal(exchange).to_string(),
            );
            continue;
        }
        opened(findings.on(exchange).about(&subject), written, exchange);
        let encoded = uri::encode(path);
        if encoded != *path {
            findings.tell(&subject, "also tried", || {
                format!("skills/{encoded}, which does not give the file either")
            });
        }
    }
    for exchange in fallback.unknowns.iter().chain(&fallback.missing_file) {
        let (at, texts) = (findings.on(exchange).about(&subject), Texts::of(exchange));
        let mut skill_mds = fallback.files.iter().filter(|(path, ..)| path.ends_with("/SKILL.md"));
        let other = skill_mds.find(|(_, written, _)| texts.hold(written)).map(|(path, ..)| *path);
        let actual = format_args!("{} gives skills/{}", describe(exchange), other.unwrap_or_default());
        if at.check(RULE, other.is_none(), "no file for what does not exist", actual) {
            at.check(
                rules::PKG_SEARCH_5,
                success(exchange).is_none(),
                "an error for what does not exist",
                shown(exchange),
            );
        }
    }
}

/// A host need not find a package in this way. One that did must go on doing so after a step that changes nothing
/// for the user.
pub fn still_finds(at: Recorder, rule: Rule, package: &PackageName, before: &Exchange, now: &Exchange) {
    let is_a_hit = |exchange| success(exchange).is_some() && finds(exchange, package);
    if is_a_hit(before) {
        let expected = format_args!("{} to give {package}, as it did before the step", describe(now));
        at.check(rule, is_a_hit(now), expected, shown(now));
    }
}

/// The guide does not say how `search` finds a skill, so a query or the package's overview will do.
fn discovered(findings: &Findings, subject: &str, package: &PackageName, fallback: &Fallback) {
    let Fallback { query, overview, skills, .. } = fallback;
    let texts_of = |exchange| success(exchange).map(|_| Texts::of(exchange));
    let has = |texts: &Option<Texts>, name: &str| {
        texts.as_ref().is_some_and(|texts| texts.any(|text| names(text, name)))
    };
    let (name, hits, listed) =
        (format!("{}/{}", package.owner, package.slug), texts_of(query), texts_of(overview));
    let is_cut = listed.as_ref().is_some_and(|texts| says_it_is_cut(texts, overview));
    let at = findings.on(overview).about(subject);
    let mut is_as_on_kody = has(&hits, &name);
    for (skill, own_query) in skills {
        let is_a_hit = |hits: &Option<Texts>| has(hits, skill) && has(hits, &name);
        let is_in_overview = has(&listed, skill) || is_cut;
        is_as_on_kody &= is_in_overview;
        let is_found = is_in_overview
            || is_a_hit(&hits)
            || own_query.as_ref().is_some_and(|own| is_a_hit(&texts_of(own)));
        let expected = format_args!(
            "the skill {skill} in the package's overview, or from a query for it or for {}",
            package.slug
        );
        if !at.check(
            RULE,
            is_found,
            expected,
            format_args!("none of them; the overview is {}", shown(overview)),
        ) {
            return;
        }
    }
    let actual = format_args!("{} from the query, and {} as the overview", shown(query), shown(overview));
    at.check(
        rules::PKG_SEARCH_8,
        is_as_on_kody,
        "a query that finds the package, and an overview that names its skills",
        actual,
    );
}

fn opened(at: Recorder, written: &str, exchange: &Exchange) {
    let texts = Texts::of(exchange);
    let is_whole = texts.hold(written);
    let has_arrived = is_whole || (texts.hold(start_of(written)) && says_it_is_cut(&texts, exchange));
    let is_spoilt =
        !is_whole && !written.contains(char::REPLACEMENT_CHARACTER) && texts.any(has_a_broken_character);
    if is_spoilt && success(exchange).is_some() {
        let actual = "U+FFFD within the text: a character was likely cut in two between chunks";
        return at.unless_caused_by(&FIDELITY).fail(RULE, "the text that resources/read gives", actual);
    }
    let expected = format_args!("the text that resources/read gives: {:?}", start_of(written));
    if !has_arrived
        && success(exchange).is_some()
        && texts.hold(start_of(written))
        && start_of(written) != written
    {
        let expected = format_args!("all {} bytes of the file, or the word \"truncated\"", written.len());
        return at.unless_caused_by(&FIDELITY).fail(RULE, expected, "its start, but not all of it as it is");
    }
    let Some(result) = success(exchange).filter(|_| has_arrived) else {
        // A file that is stored wrongly comes out wrongly by every way.
        let causes =
            if success(exchange).is_some() { &[rules::SKILLS_READ_BYTES_PRESERVED][..] } else { &[] };
        return at.unless_caused_by(causes).fail(RULE, expected, shown(exchange));
    };
    at.pass(RULE);
    let found = &result["structuredContent"]["result"];
    if let Some(content) =
        found["content"].as_str().filter(|_| found["detailMode"] == "file" && found["truncated"] == false)
    {
        let is_in_text = items(&result["content"])
            .iter()
            .any(|block| block["text"].as_str().is_some_and(|text| text.contains(written.trim())));
        at.check(
            rules::PKG_SEARCH_4,
            content == written && is_in_text,
            "the file, both as text and as structured content",
            shown(exchange),
        );
    }
}
