//! Faults that show only after certain steps in a certain order.

use serde_json::{Value, json};

use super::{hosted, share};
use crate::reference::server::Outgoing;
use crate::reference::server::faults::Fault;
use crate::reference::server::faults::Kind;
use crate::reference::server::faults::call::*;
use crate::reference::server::package::OPT_IN_PATH;
use crate::skill::fixture::{PackageName, Step};
use crate::spec::rules;

/// A new version brings back a share that was revoked.
fn share_returns(call: Call) -> Outgoing {
    let revoked = call.memory.update(call.argument("package_id"), |user| {
        if call.performs("packageShareRevoke") {
            *user = call.argument("username").into();
        }
        user.as_str().map(str::to_owned)
    });
    call.then(call.performs("packageSave"), || {
        revoked.map(|user| share(call.package(), &user)).unwrap_or_default()
    })
}

impl Call<'_> {
    /// The user of the last such operation on this package.
    fn last_to(&self, operation: &str) -> Option<String> {
        let package = [self.argument("package_id"), self.argument("listing_id")].concat();
        self.memory.update(&format!("{operation} {package}"), |user| {
            if self.performs(operation) {
                *user = Some(self.argument("username"))
                    .filter(|named| !named.is_empty())
                    .map_or(self.user(), Into::into)
                    .into();
            }
            user.as_str().map(str::to_owned)
        })
    }
}

fn deleted_name_keeps_shares(call: Call) -> Outgoing {
    let (guest, was_deleted) = (call.last_to("packageShareAccept"), call.last_to("packageDelete").is_some());
    call.then(was_deleted && call.performs("packageSave"), || {
        guest.map(|guest| share(call.package(), &guest)).unwrap_or_default()
    })
}

fn refused_publish_ends_shares(call: Call) -> Outgoing {
    let (guest, outgoing) = (call.last_to("packageShareAccept"), call.clean());
    if let Some(user) = guest.filter(|_| call.performs("packageSave") && Call::is_refused(&outgoing)) {
        drop(call.host().take(&Step::Revoke { package: call.package(), user }));
    }
    outgoing
}

/// What a guest has read once of another's package stays readable after a new version drops it.
fn removed_file_lingers(call: Call) -> Outgoing {
    let mut outgoing = call.clean();
    if !call.is(READ) || !call.uri().contains("only-in") || outgoing.error_code() == Some(-32601) {
        return outgoing;
    }
    let kept = call.memory.update(&format!("{} {}", call.user(), call.uri()), |kept| {
        outgoing.result().into_iter().for_each(|result| *kept = result.clone());
        kept.clone()
    });
    if kept.is_object() { call.success(kept) } else { outgoing }
}

impl Call<'_> {
    /// The clean answer, and the parameters of the last publish of this user's, if it was refused.
    fn with_refused_version(&self) -> (Outgoing, Value) {
        let outgoing = self.clean();
        let refused = self.memory.update(&self.user(), |refused| {
            if self.performs("packageSave") {
                let params =
                    Call::is_refused(&outgoing).then(|| self.params()["arguments"]["params"].clone());
                *refused = params.unwrap_or_default();
            }
            refused.clone()
        });
        (outgoing, refused)
    }
}

/// The words of a version are indexed before it is checked.
fn query_knows_refused_version(call: Call) -> Outgoing {
    let (outgoing, refused) = call.with_refused_version();
    let folder = format!("skills/{}/", text(&call.params()["arguments"]["query"]));
    if !call.searches("query") || !refused["files"].to_string().contains(&folder) {
        return outgoing;
    }
    let slug = text(&refused["package_id"]).to_owned();
    call.with_params(|params| params["arguments"]["query"] = slug.into()).clean()
}

fn search_opens_refused_version(call: Call) -> Outgoing {
    let (outgoing, mut refused) = call.with_refused_version();
    let (package, entity) = (refused["package_id"].take(), text(&call.params()["arguments"]["entity"]));
    let is_asked_for =
        |file: &&mut Value| entity == format!("package:{}#{}", text(&package), text(&file["path"]));
    match each(&mut refused["files"]).find(is_asked_for).filter(|_| Call::is_refused(&outgoing)) {
        Some(file) => call.success(json!({"content": [{"type": "text", "text": file["content"]}]})),
        None => outgoing,
    }
}

/// A guest is shown the overview of the first version that they saw.
fn guests_overview_is_stale(call: Call) -> Outgoing {
    let entity = text(&call.params()["arguments"]["entity"]);
    call.found("entity", |result| {
        if !entity.contains('#') && entity.contains('@') && !entity.contains(&format!("@{}/", call.user())) {
            *result = call.memory.update(&format!("{} {entity}", call.user()), |first| {
                if first.is_null() {
                    *first = result.clone();
                }
                first.clone()
            });
        }
    })
}

/// A package is taken out of the index before the check, and put back only if the check passes.
fn query_forgets_after_a_refusal(call: Call) -> Outgoing {
    let (outgoing, refused) = call.with_refused_version();
    let ending = format!("/{}", text(&call.params()["arguments"]["query"]));
    if call.searches("query") && text(&refused["package_id"]).ends_with(&ending) {
        return call.success(json!({"content": [{"type": "text", "text": "No matches."}]}));
    }
    outgoing
}

/// Reads have a table of grants of their own, which a revocation clears and a deletion does not.
fn read_grant_outlives_a_delete(call: Call) -> Outgoing {
    let of_the_uri = Vec::from_iter(call.uri().split('/').skip(2).take(2)).join("/");
    let package = if call.is(READ) { format!("@{of_the_uri}") } else { call.argument("package_id").into() };
    let has_grant = call.memory.update(&package, |grants| {
        if call.performs("packageShareAccept") {
            grants[call.user()] = true.into();
        } else if call.performs("packageShareRevoke") {
            grants[call.argument("username")] = false.into();
        }
        grants[call.user()] == true
    });
    call.as_anyone(call.is(READ) && has_grant)
}

const fn of_a_refusal(name: &'static str, effect: fn(Call) -> Outgoing) -> Fault {
    hosted(name, rules::PKG_PUBLISH_2, effect).needing("package/histories")
}

const fn of_histories(name: &'static str, effect: fn(Call) -> Outgoing) -> Fault {
    hosted(name, rules::PKG_SCOPE_1, effect).only_in("package/histories")
}

pub const FAULTS: &[Fault] = &[
    hosted("revoked-share-returns", rules::PKG_SCOPE_1, share_returns)
        .also(&[rules::PKG_PUBLISH_2])
        .needing("package/histories"),
    of_histories("deleted-name-keeps-shares", deleted_name_keeps_shares),
    Fault {
        kind: Kind::Trips(rules::PKG_PUBLISH_2),
        ..of_histories("refused-publish-ends-shares", refused_publish_ends_shares).also(&[rules::PKG_SCOPE_1])
    },
    of_a_refusal("query-knows-refused-version", query_knows_refused_version),
    of_a_refusal("search-opens-refused-version", search_opens_refused_version),
    of_a_refusal("query-forgets-after-a-refusal", query_forgets_after_a_refusal),
    of_histories("read-grant-outlives-a-delete", read_grant_outlives_a_delete),
    of_histories("revoke-ends-another-share", |c| {
        let other = c.last_to("packageShareAccept").filter(|user| user != c.argument("username"));
        c.then(c.performs("packageShareRevoke"), || {
            Vec::from_iter(other.map(|user| Step::Revoke { package: c.package(), user }))
        })
    }),
    hosted("guests-overview-is-stale", rules::PKG_SCOPE_1, guests_overview_is_stale)
        .also(&[rules::PKG_PUBLISH_3])
        .needing("package/sizes"),
    of_histories("removed-file-lingers", removed_file_lingers),
    of_histories("import-accepts-an-invitation", |c| {
        let original = PackageName::try_from(c.argument("listing_id").to_owned());
        c.then(c.performs("communityFork"), || {
            Vec::from_iter(original.map(|package| Step::Accept { package, user: c.user() }))
        })
    }),
    of_histories("revoke-deletes-the-copy", |c| {
        c.then(c.performs("packageShareRevoke"), || {
            vec![Step::Delete { package: PackageName::new(c.argument("username"), &c.package().slug) }]
        })
    }),
    of_histories("opt-in-accepts-invitations", |c| {
        let invited = c.memory.update("invited", |invited| {
            if c.performs("packageShareInvite") {
                invited[c.argument("username")] = c.argument("package_id").into();
            }
            PackageName::try_from(text(&invited[c.user()]).to_owned())
        });
        c.then(c.path == OPT_IN_PATH, || {
            Vec::from_iter(invited.map(|package| Step::Accept { package, user: c.user() }))
        })
    }),
];
