//! What the specs allow but few servers do. None of these may trip a check.

use base64::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::base::demand_extension;
use super::call::*;
use super::{Effect, Fault, Kind};
use crate::reference::{Framing, Loaded, Outgoing};
use crate::spec::{EXTENSION, Profile};

const fn variant(name: &'static str, effect: fn(Call) -> Outgoing) -> Fault {
    Fault::new(name, Kind::Legal, Effect::Wire(effect))
}

fn as_blob(item: &mut Value) {
    if let Some(blob) = item["text"].as_str().map(|text| BASE64_STANDARD.encode(text)) {
        remove(item, "text");
        item["blob"] = blob.into();
    }
}

/// Starts the listing with an empty page, whose cursor is the empty string.
fn empty_first_page(call: Call) -> Outgoing {
    match call.params().get("cursor") {
        None => call.result(LIST, |page| (page["skills"], page["nextCursor"]) = (json!([]), "".into())),
        Some(cursor) if cursor == "" => call.with_params(|params| remove(params, "cursor")).clean(),
        Some(_) => call.clean(),
    }
}

/// One file has its old content until it is first read, and so changes between get and read.
fn edited_meanwhile(call: Call) -> Outgoing {
    const FILE: &str = "/hello-skill/references/checklist.md";
    let is_edited = call.memory.update("edited", |edited| {
        *edited = (*edited == true || (call.is(READ) && call.uri().ends_with(FILE))).into();
        *edited == true
    });
    call.entries(|entry| {
        for file in each(&mut entry["resources"]).filter(|file| is_at(file, FILE) && !is_edited) {
            (file["digest"], file["size"]) =
                (format!("sha256:{}", hex::encode(Sha256::digest("old"))).into(), 3.into());
        }
    })
}

fn read_differently(loaded: &mut Loaded, reading: Value) {
    super::loader::plant_with(loaded, "x-scalars: [yes, 017, 1_000, 2026-03-09]\n", "");
    loaded.skills.entry("planted".into()).and_modify(|fields| fields["x-scalars"] = reading);
}

fn meta_of(frontmatter: &Value) -> Value {
    json!({"io.modelcontextprotocol.skills/name": frontmatter, "com.example/checked-by": "a gateway"})
}

pub const VARIANTS: &[Fault] = &[
    variant("event-streams", |c| {
        c.when(true, |outgoing| {
            outgoing.framing = if outgoing.status == 200 { Framing::Events } else { Framing::Json }
        })
    })
    .http_only(),
    variant("stream-comments-and-crlf", |c| {
        c.stream(|text| {
            Framing::Raw(
                format!(": hello\r\n\r\nid: 1\r\ndata:\r\n\r\ndata: {{\r\ndata: {}\r\n\r\n", &text[1..])
                    .into(),
            )
        })
    })
    .http_only(),
    variant("charset-in-content-type", |c| {
        c.clean().with_header("content-type", "Application/JSON; charset=utf-8")
    })
    .http_only(),
    variant("busy-at-first", |c| {
        if c.is(READ) && c.memory.count("") <= 2 {
            Outgoing::empty([429, 503][c.memory.count("status") as usize % 2]).with_header("retry-after", "0")
        } else {
            c.clean()
        }
    })
    .http_only(),
    variant("notifications-refused", |c| {
        if c.is("notifications/cancelled") { Outgoing::empty(400) } else { c.clean() }
    })
    .http_only(),
    variant("sessions-cannot-be-ended", |c| {
        if c.verb == http::Method::DELETE { Outgoing::empty(405) } else { c.clean() }
    })
    .http_only(),
    variant("logs-to-stderr", |c| c.when(true, |_| eprintln!("handling {}", c.method()))).stdio_only(),
    variant("crlf-lines", |c| c.frame("", |text| Framing::Raw(format!("{text}\r\n").into()))).stdio_only(),
    variant("junk-ignored", |c| if c.method().is_empty() { Outgoing::empty(400) } else { c.clean() })
        .stdio_only(),
    variant("answers-out-of-order", |c| Outgoing {
        delay: std::time::Duration::from_millis(c.memory.count("") % 3),
        ..c.clean()
    }),
    variant("modern-only", |c| c.modern_only()),
    variant("legacy-only", |c| {
        if c.meta("protocolVersion").is_some() {
            Outgoing { status: 400, ..c.refusal(-32000) }
        } else {
            c.clean()
        }
    }),
    variant("modern-code-on-legacy-lane", |c| c.recode(true, -32002, -32602)),
    variant("without-directory-read", |c| {
        if c.is(DIRECTORY) { c.refusal(-32601) } else { c.settings(json!({})) }
    }),
    variant("directory-read-false", |c| {
        if c.is(DIRECTORY) { c.refusal(-32601) } else { c.settings(json!({"directoryRead": false})) }
    }),
    variant("other-extensions-and-settings", |c| {
        c.capabilities(|all| {
            (all["extensions"]["com.example/other"], all["extensions"][EXTENSION]["later"]) =
                (json!({}), 1.into())
        })
    }),
    variant("pointer-in-instructions", |c| {
        c.result(DISCOVER, |result| {
            result["instructions"] = "Start with skill://hello-skill/SKILL.md.".into()
        })
    }),
    variant("needs-the-declaration", |c| demand_extension(&c, json!({"extensions": {EXTENSION: {}}}))),
    variant("hides-from-undeclared", |c| {
        c.refuse(
            c.method().starts_with("skills/") && c.meta("clientCapabilities") == Some(&json!({})),
            -32601,
        )
    }),
    Fault::new("one-item-a-page", Kind::Legal, Effect::Options(|options| options.page_size = 1)),
    Fault::new("no-paging", Kind::Legal, Effect::Options(|options| options.page_size = usize::MAX)),
    variant("empty-page-and-cursor", empty_first_page),
    variant("partial-listing", |c| {
        c.result(LIST, |page| keep(&mut page["skills"], |entry| !is_at(entry, "/pdf-forms/SKILL.md")))
    }),
    variant("files-not-in-resources-list", |c| {
        c.result(RESOURCES, |page| keep(&mut page["resources"], |_| false))
    }),
    variant("directories-in-resources-list", |c| {
        c.last_page(RESOURCES, |page| {
            push(
                &mut page["resources"],
                json!({"uri": "skill://pdf-forms/assets", "name": "assets", "mimeType": "inode/directory"}),
            )
        })
    }),
    Fault::new(
        "nested-skill-unpublished",
        Kind::Legal,
        Effect::Load(|loaded| loaded.skills.retain(|folder, _| !folder.ends_with("/sign-here"))),
    ),
    variant("dynamic-skill", |c| {
        c.entries(|entry| {
            if is_at(entry, "/refunds/SKILL.md") {
                entry["resources"] = "dynamic".into()
            }
        })
    }),
    variant("skill-md-last", |c| {
        c.entries(|entry| entry["resources"].as_array_mut().into_iter().for_each(|files| files.reverse()))
    }),
    variant("everything-as-blob", |c| c.items(READ, as_blob)),
    variant("extra-contents", |c| {
        c.result(READ, |result| {
            result["contents"] = json!([{"uri": "about:note", "text": "A note."}, result["contents"][0]])
        })
    }),
    variant("read-in-two-rounds", |c| match c.params().get("requestState") {
        None if c.meta("protocolVersion").is_some() && c.uri().ends_with(".png") => {
            c.result(READ, |result| {
                *result =
                    json!({"resultType": "input_required", "requestState": "again", "_meta": result["_meta"]})
            })
        }
        _ => c.clean(),
    }),
    variant("meta-on-entries", |c| {
        c.entries(|entry| entry["_meta"] = meta_of(&entry["frontmatter"]["name"]))
    }),
    variant("meta-on-resources", |c| c.items(RESOURCES, |item| item["_meta"] = meta_of(&item["name"]))),
    variant("unknown-members", |c| c.entries(|entry| entry["later"] = json!({"a": 1}))),
    variant("never-cached", |c| {
        c.result("", |result| (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into()))
    }),
    Fault::new(
        "yaml-1-1",
        Kind::Legal,
        Effect::Load(|loaded| read_differently(loaded, json!([true, 15, 1000, "2026-03-09T00:00:00Z"]))),
    ),
    Fault::new(
        "scalars-as-strings",
        Kind::Legal,
        Effect::Load(|loaded| read_differently(loaded, json!(["yes", "017", "1_000", "2026-03-09"]))),
    ),
    Fault::new(
        "huge-integer",
        Kind::Legal,
        Effect::Load(|loaded| super::loader::plant_with(loaded, "x-build: 12345678901234567890123\n", "")),
    ),
    variant("other-escapes-in-directories", |c| c.result(DIRECTORY, |page| replace(page, "%2B", "+"))),
    variant("edited-during-the-audit", edited_meanwhile),
    Fault {
        profile: Profile::Package,
        ..variant("volatile-instructions", |c| {
            c.result("", |result| {
                result
                    .get_mut("instructions")
                    .into_iter()
                    .for_each(|text| *text = c.memory.count("").to_string().into())
            })
        })
        .http_only()
    },
];
