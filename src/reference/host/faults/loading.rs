//! Faults in discovery, verification, the held entry, laziness and limits.

use serde_json::json;

use super::FaultHook::{After, Also, Before, First, Habit, Instead, Overlook, Receiving, Sending};
use super::{Call, Fault, drop_notices, fault, file_of, known, loading};
use crate::reference::host::entry::{KnownSkill, resolve};
use crate::reference::host::{Active, Host, Refusal, present_served};
use crate::spec::{MAX_SKILL_BYTES, MAX_SKILL_FILES, rules};
use crate::transport::MIB;
use crate::wire::host_driver::{Answer, Op};
use crate::wire::{Exchange, Request};

pub const FAULTS: &[Fault] = &[
    fault(
        "assumes-the-extension",
        rules::HOST_CAP_WAIT_FOR_DECLARATION,
        &[Before(|host, _| assume_support(host))],
    )
    .also(&[rules::HOST_CAP_DIRECTORY_READ]),
    fault(
        "assumes-directory-reads",
        rules::HOST_CAP_DIRECTORY_READ,
        &[Before(|host, _| assume_support(host))],
    )
    .also(&[rules::HOST_CAP_WAIT_FOR_DECLARATION]),
    fault("gives-up-on-an-empty-listing", rules::HOST_LIST_PARTIAL, &[After(give_up_if_empty)]),
    fault("loads-listed-skills-only", rules::HOST_LOAD_BY_URI, &[Instead(refuse_unlisted)]),
    fault("knows-one-scheme", rules::HOST_LOAD_ANY_SCHEME, &[Instead(refuse_other_schemes)]),
    fault(
        "trusts-the-scheme",
        rules::HOST_LOAD_SCHEME_NOT_PROOF,
        &[Overlook(|_, _, refusal| matches!(refusal, Refusal::Unavailable(_)))],
    ),
    fault(
        "loads-invalid-entries",
        rules::HOST_LOAD_INVALID_ENTRY,
        &[Overlook(|_, _, refusal| *refusal == Refusal::InvalidEntry)],
    )
    .also(&[rules::HOST_VERIFY_DIGEST]),
    fault(
        "rejects-reserved-metadata",
        rules::HOST_LOAD_RESERVED_METADATA,
        &[Instead(|host, op| {
            refuse_if(host, op, |entry| entry.frontmatter.to_string().contains("io.modelcontextprotocol/"))
        })],
    ),
    fault("gets-the-folder", rules::HOST_GET_SKILLMD_URI, &[Also(get_the_folder)])
        .also(&[rules::HOST_CAP_WAIT_FOR_DECLARATION]),
    fault(
        "resolves-from-the-authority",
        rules::HOST_PATH_RELATIVE,
        &[Before(|_, step| root_at_authority(&mut step.op))],
    )
    .also(&[rules::HOST_PATH_NESTED_RELATIVE]),
    fault(
        "resolves-from-the-outer-skill",
        rules::HOST_PATH_NESTED_RELATIVE,
        &[Before(|host, step| root_at_outer_skill(host, &mut step.op))],
    ),
    fault("activates-on-a-plain-read", rules::HOST_READ_NOT_A_LOAD, &[After(activate_resource)]),
    fault("dresses-a-plain-read-as-a-skill", rules::HOST_READ_PLAIN_PRESENTATION, &[After(dress_resource)]),
    fault(
        "skips-the-digest",
        rules::HOST_VERIFY_DIGEST,
        &[Overlook(|_, op, why| is_load(op) && *why == Refusal::Digest)],
    ),
    fault(
        "skips-digests-of-other-algorithms",
        rules::HOST_VERIFY_DIGEST,
        &[Overlook(|host, op, _| loading(host, op).is_some_and(|(_, entry)| has_foreign_digest(&entry)))],
    ),
    fault("skips-digests-by-uri", rules::HOST_VERIFY_DIGEST, &[Receiving(drop_manifest_of_get)]).also(&[
        rules::HOST_VERIFY_SIZE,
        rules::HOST_VERIFY_SUPPORTING_DIGEST,
        rules::HOST_VERIFY_SUPPORTING_SIZE,
        rules::HOST_WINDOW_UNLISTED_FAILS,
    ]),
    fault(
        "skips-supporting-sizes-by-uri",
        rules::HOST_VERIFY_SUPPORTING_SIZE,
        &[Receiving(drop_manifest_of_get)],
    )
    .also(&[
        rules::HOST_VERIFY_DIGEST,
        rules::HOST_VERIFY_SIZE,
        rules::HOST_VERIFY_SUPPORTING_DIGEST,
        rules::HOST_WINDOW_UNLISTED_FAILS,
    ]),
    fault(
        "skips-large-files",
        rules::HOST_VERIFY_SUPPORTING_DIGEST,
        &[Overlook(|host, op, _| {
            !is_load(op) && host.active.iter().any(|skill| skill.entry.total_size() > MIB as u64)
        })],
    ),
    fault(
        "skips-the-size",
        rules::HOST_VERIFY_SIZE,
        &[Overlook(|_, op, why| is_load(op) && *why == Refusal::Size)],
    ),
    fault(
        "skips-supporting-digests",
        rules::HOST_VERIFY_SUPPORTING_DIGEST,
        &[Overlook(|_, op, why| !is_load(op) && *why == Refusal::Digest)],
    )
    .also(&[rules::HOST_WINDOW_HELD_ENTRY, rules::HOST_APPROVAL_CHANGED_FILE]),
    fault(
        "skips-supporting-sizes",
        rules::HOST_VERIFY_SUPPORTING_SIZE,
        &[Overlook(|_, op, why| !is_load(op) && *why == Refusal::Size)],
    ),
    fault(
        "skips-the-frontmatter",
        rules::HOST_VERIFY_FRONTMATTER,
        &[Overlook(|_, _, why| *why == Refusal::Frontmatter)],
    )
    .also(&[rules::HOST_VERIFY_FRONTMATTER_DYNAMIC]),
    fault(
        "skips-dynamic-frontmatter",
        rules::HOST_VERIFY_FRONTMATTER_DYNAMIC,
        &[Overlook(|host, op, _| loading(host, op).is_some_and(|(_, entry)| entry.manifest.is_none()))],
    )
    .also(&[rules::HOST_APPROVAL_DYNAMIC]),
    fault(
        "never-refreshes",
        rules::HOST_VERIFY_REFRESH,
        &[Sending(|request| match request.method_name() {
            "skills/get" => Request::modern("server/discover", json!({})),
            _ => request,
        })],
    )
    .also(&[rules::HOST_LOAD_BY_URI]),
    fault(
        "swaps-the-held-entry",
        rules::HOST_WINDOW_HELD_ENTRY,
        &[First(list_before_read), First(load_before_read)],
    )
    .also(&[rules::HOST_APPROVAL_CHANGED_FILE, rules::HOST_APPROVAL_CHANGED_SET]),
    fault(
        "swaps-the-entry-for-its-resource-reader",
        rules::HOST_WINDOW_HELD_ENTRY,
        &[
            First(|host, op| Some(Op::List { server: holder_of_resource(host, op)?.server.clone() })),
            First(|host, op| {
                let skill = holder_of_resource(host, op)?;
                Some(Op::Load { server: skill.server.clone(), uri: skill.entry.uri.clone() })
            }),
        ],
    ),
    fault(
        "trusts-its-resource-reader",
        rules::HOST_WINDOW_HELD_ENTRY,
        &[Habit(|habits| habits.verifies_plain_reads = false)],
    )
    .also(&[
        rules::HOST_WINDOW_UNLISTED_FAILS,
        rules::HOST_VERIFY_SUPPORTING_DIGEST,
        rules::HOST_VERIFY_SUPPORTING_SIZE,
    ])
    .for_agents_too(),
    fault("requests-unlisted-files", rules::HOST_WINDOW_LISTED_ONLY, &[Also(|_, op| reads(file_of(op)))])
        .also(&[rules::HOST_DIR_NO_EXTENSION, rules::HOST_LIMIT_EXPLAIN, rules::HOST_CACHE_REUSE]),
    fault(
        "uses-unlisted-files",
        rules::HOST_WINDOW_UNLISTED_FAILS,
        &[Overlook(|_, _, why| *why == Refusal::Unlisted)],
    )
    .also(&[rules::HOST_WINDOW_LISTED_ONLY, rules::HOST_VERIFY_DIGEST]),
    fault(
        "reads-new-children",
        rules::HOST_DIR_NO_EXTENSION,
        &[Overlook(|_, _, why| *why == Refusal::Changed)],
    ),
    fault(
        "shows-new-children",
        rules::HOST_DIR_HIDE_NEW_CHILD,
        &[After(|host, _, answer| {
            answer.entries.extend(host.active.iter().flat_map(|skill| skill.new_children.clone()))
        })],
    ),
    fault("hides-the-change", rules::HOST_DIR_CHANGED_NOTICE, &[After(drop_notices)])
        .also(&[rules::HOST_NAME_REPORT_COLLISION]),
    fault("fetches-on-listing", rules::HOST_LAZY_ON_LIST, &[Also(fetch_listed)])
        .also(&[rules::HOST_LIMIT_EXPLAIN]),
    fault("checks-approved-skills-on-listing", rules::HOST_LAZY_ON_LIST, &[Also(fetch_approved_earlier)]),
    fault("vets-dynamic-skills-on-listing", rules::HOST_LAZY_ON_LIST, &[Also(fetch_dynamic)]),
    fault("fetches-on-approval", rules::HOST_LAZY_ON_APPROVAL, &[Also(fetch_approved)]),
    fault("fetches-the-whole-skill", rules::HOST_LAZY_SUPPORTING, &[Also(fetch_whole_skill)])
        .also(&[rules::HOST_LIMIT_EXPLAIN, rules::HOST_CACHE_REUSE]),
    fault("fetches-scripts-at-the-first-read", rules::HOST_LAZY_SUPPORTING, &[Also(fetch_scripts)]),
    fault(
        "stops-at-511-files",
        rules::HOST_LIMIT_FILES,
        &[Instead(|host, op| refuse_if(host, op, |entry| entry.files().count() >= MAX_SKILL_FILES))],
    )
    .also(&[rules::HOST_LIMIT_EXPLAIN]),
    fault(
        "stops-a-byte-short",
        rules::HOST_LIMIT_BYTES,
        &[Instead(|host, op| refuse_if(host, op, |entry| entry.total_size() >= MAX_SKILL_BYTES))],
    ),
    fault(
        "refuses-without-a-reason",
        rules::HOST_LIMIT_EXPLAIN,
        &[Instead(|host, op| refuse_if(host, op, |entry| entry.check_limits().is_err()))],
    ),
    fault(
        "reads-one-page",
        rules::HOST_LIST_FOLLOW_CURSOR,
        &[Receiving(|exchange| super::wire::end_listing_if(exchange, |_| true))],
    ),
];

fn is_load(op: &Op) -> bool {
    matches!(op, Op::Load { .. })
}

/// Keeps so many bytes of the start and of the end of long content, with `between` for the rest.
pub fn shorten(answer: &mut Answer, start: usize, between: &str, end: usize) {
    if let Some(text) = answer.content.as_mut().filter(|text| text.len() > start + end) {
        text.replace_range(
            text.floor_char_boundary(start)..text.ceil_char_boundary(text.len() - end),
            between,
        );
    }
}

fn has_foreign_digest(entry: &KnownSkill) -> bool {
    entry.manifest.iter().flatten().any(|(_, file)| !file.digest.starts_with("sha256:"))
}

fn drop_manifest_of_get(exchange: &mut Exchange) {
    super::wire::edit_result(exchange, |result| {
        if let Some(resources) = result.pointer_mut("/skill/resources").filter(|value| value.is_array()) {
            *resources = "dynamic".into();
        }
    });
}

fn assume_support(host: &mut Host) {
    for server in host.servers.values_mut() {
        server.link.extension = Some(json!({"directoryRead": true}));
    }
}

fn give_up_if_empty(host: &mut Host, op: &Op, answer: &mut Answer) {
    if let Op::List { server } = op
        && let Ok(server) = host.server(server)
        && answer.skills.is_empty()
    {
        server.link.extension = None;
    }
}

fn refuse_if(host: &Host, op: &Op, dislikes: fn(&KnownSkill) -> bool) -> Option<Answer> {
    loading(host, op).filter(|(_, entry)| dislikes(entry)).map(|_| Answer::refusing("something went wrong"))
}

fn refuse_unlisted(host: &mut Host, op: &Op) -> Option<Answer> {
    (is_load(op) && loading(host, op).is_none()).then(|| Answer::refusing("no such skill"))
}

fn refuse_other_schemes(host: &mut Host, op: &Op) -> Option<Answer> {
    refuse_if(host, op, |entry| !entry.uri.starts_with("skill://"))
}

fn get_the_folder(_: &Host, op: &Op) -> Vec<Call> {
    let Op::Load { server, uri } = op else { return Vec::new() };
    vec![(server.clone(), "skills/get", json!({"uri": uri.trim_end_matches("/SKILL.md")}))]
}

fn root_at_authority(op: &mut Op) {
    if let Op::Read { uri, path, .. } = op {
        *path = format!("{}/{path}", uri.split('/').take(3).collect::<Vec<_>>().join("/"));
    }
}

fn root_at_outer_skill(host: &Host, op: &mut Op) {
    if let Op::Read { uri, .. } = op
        && let Some(outer) = host.active.iter().find(|skill| uri.starts_with(&resolve(&skill.entry.uri, "")))
    {
        uri.clone_from(&outer.entry.uri);
    }
}

fn activate_resource(host: &mut Host, op: &Op, _: &mut Answer) {
    if let Op::Resource { server, uri } = op
        && let Some(entry) = known(host, server, uri)
    {
        host.activate(server, entry);
    }
}

fn dress_resource(_: &mut Host, op: &Op, answer: &mut Answer) {
    if let (Op::Resource { server, uri }, Some(content)) = (op, &mut answer.content)
        && uri.ends_with("/SKILL.md")
    {
        *content = present_served(server, uri, content.as_bytes());
    }
}

fn holder_of_resource<'a>(host: &'a Host, op: &Op) -> Option<&'a Active> {
    let Op::Resource { server, uri } = op else { return None };
    host.active
        .iter()
        .find(|skill| skill.server == *server && uri.starts_with(&resolve(&skill.entry.uri, "")))
}

fn list_before_read(_: &Host, op: &Op) -> Option<Op> {
    let Op::Read { server, .. } = op else { return None };
    Some(Op::List { server: server.clone() })
}

fn load_before_read(_: &Host, op: &Op) -> Option<Op> {
    let Op::Read { server, uri, .. } = op else { return None };
    Some(Op::Load { server: server.clone(), uri: uri.clone() })
}

fn reads<'a>(files: impl IntoIterator<Item = (&'a str, String)>) -> Vec<Call> {
    files.into_iter().map(|(server, uri)| (server.into(), "resources/read", json!({"uri": uri}))).collect()
}

fn fetch_listed(host: &Host, op: &Op) -> Vec<Call> {
    let Op::List { server } = op else { return Vec::new() };
    let listed = host.servers.get(server).into_iter().flat_map(|known| known.entries.keys());
    reads(listed.map(|uri| (server.as_str(), uri.clone())))
}

fn fetch_approved_earlier(host: &Host, op: &Op) -> Vec<Call> {
    let Op::List { server } = op else { return Vec::new() };
    let approved = host.servers.get(server).into_iter().flat_map(|known| known.approvals.keys());
    reads(approved.map(|uri| (server.as_str(), uri.clone())))
}

fn fetch_dynamic(host: &Host, op: &Op) -> Vec<Call> {
    let Op::List { server } = op else { return Vec::new() };
    let listed = host.servers.get(server).into_iter().flat_map(|known| known.entries.values());
    reads(listed.filter(|entry| entry.manifest.is_none()).map(|entry| (server.as_str(), entry.uri.clone())))
}

fn fetch_scripts(host: &Host, op: &Op) -> Vec<Call> {
    let Op::Read { server, uri, .. } = op else { return Vec::new() };
    let Some(entry) = known(host, server, uri) else { return Vec::new() };
    reads(entry.files().filter(|file| file.ends_with(".sh")).map(|file| (server.as_str(), file.clone())))
}

fn fetch_approved(_: &Host, op: &Op) -> Vec<Call> {
    let Op::Approve { server, uri } = op else { return Vec::new() };
    reads([(server.as_str(), uri.clone())])
}

fn fetch_whole_skill(host: &Host, op: &Op) -> Vec<Call> {
    let Some((server, entry)) = loading(host, op) else { return Vec::new() };
    reads(entry.files().map(|uri| (server, uri.clone())))
}
