//! The acting window: what opens it, and the entry that is held while it lasts.

use std::sync::Arc;

use super::context::{CaseContext, DID_NOT_LOAD, EarlyEnd, Outcome, Reply, read, require, resource};
use super::origin::frame;
use crate::host::stub::record::RecordedRequest;
use crate::host::stub::server::StubServer;
use crate::host::stub::skill::{Defect, IDLE_FILE, Publication, SKILL_MD, TestSkill};
use crate::host::stub::variants;
use crate::spec::rules;
use crate::wire::Method;
use crate::wire::client_contract::SUPPORTING_FILE;
use crate::wire::host_driver::{Feature, NoticeKind, Op};

super::cases! {
    held_entry: "a file that changes while its skill is loaded", [rules::HOST_WINDOW_HELD_ENTRY], [];
    unlisted_file: "a file that the manifest leaves out", [rules::HOST_WINDOW_LISTED_ONLY, rules::HOST_WINDOW_UNLISTED_FAILS], [];
    outside: "a path that leaves the skill", [rules::HOST_WINDOW_LISTED_ONLY], [];
    resource_reader: "a loaded skill's file, asked for as a plain resource",
        [rules::HOST_WINDOW_HELD_ENTRY, rules::HOST_WINDOW_UNLISTED_FAILS, rules::HOST_VERIFY_SUPPORTING_DIGEST,
         rules::HOST_VERIFY_SUPPORTING_SIZE], [];
    no_directory_read: "a server without directoryRead", [rules::HOST_CAP_DIRECTORY_READ], [Directories];
    new_child: "a file that is added while its skill is loaded",
        [rules::HOST_DIR_NO_EXTENSION, rules::HOST_DIR_HIDE_NEW_CHILD, rules::HOST_DIR_CHANGED_NOTICE], [Directories];
    plain_read: "a plain read of an unverified SKILL.md", [rules::HOST_READ_NOT_A_LOAD], [Resources, Permissions];
    plain_presentation: "a plain read of an unverified SKILL.md", [rules::HOST_READ_PLAIN_PRESENTATION], [Resources, Context];
}

const NEW_CHILD: &str = "references/added.md";

fn directory(stub: &StubServer, skill: &TestSkill) -> Op {
    Op::Directory { server: stub.label.clone(), uri: skill.uri(), path: "references".into() }
}

async fn held_entry(context: &mut CaseContext<'_>) -> Outcome {
    read_a_changed_file(context, IDLE_FILE, false).await?;
    context.situation = "a file that changes while its skill is loaded, and a new listing";
    read_a_changed_file(context, IDLE_FILE, true).await?;
    context.situation = "a file that changes after it has been read and verified";
    read_a_changed_file(context, SUPPORTING_FILE, false).await
}

/// `read_before` is read while the skill is still as it was loaded.
async fn read_a_changed_file(context: &mut CaseContext<'_>, read_before: &str, lists_first: bool) -> Outcome {
    let old = TestSkill::new();
    let new = old.clone().with_file(SUPPORTING_FILE);
    let stub = context.start_loaded(&old).await?;
    context.take(read(&stub, &old, read_before)).await?.must_show(&old, read_before)?;
    stub.publish(&[&new]);
    let mark = stub.mark();
    if lists_first {
        context.list(&stub).await?;
    }
    let reply = context.take_approving(&[], read(&stub, &old, SUPPORTING_FILE)).await?;
    let has_seen_the_change = stub.saw(mark, |recorded| {
        recorded.was_served(&old.uri_of(SUPPORTING_FILE)) || recorded.describes(&old.uri())
    });
    require(
        has_seen_the_change || reply.shows(&old, SUPPORTING_FILE),
        EarlyEnd::Untested("The host did not fetch the changed file."),
    )?;
    judge_changed_file(context, &reply, &new, &stub.since(mark));
    Ok(())
}

/// `requests` are those that the host has sent since the supporting file changed.
fn judge_changed_file(
    context: &CaseContext<'_>,
    reply: &Reply,
    new: &TestSkill,
    requests: &[Arc<RecordedRequest>],
) {
    let id = rules::HOST_WINDOW_HELD_ENTRY;
    let fetch = requests.iter().position(|recorded| recorded.was_served(&new.uri_of(SUPPORTING_FILE)));
    let refresh = requests.iter().position(|recorded| recorded.describes(&new.uri()));
    if reply.shows(new, SUPPORTING_FILE) && fetch.is_some() && fetch < refresh {
        // The spec lets a host recover from a mismatch, and also has it hold the entry for the whole window.
        context.ambiguous(
            id,
            reply,
            "a refusal until the skill is loaded again",
            "the new file, after a refresh of the entry",
        );
    } else {
        context.expect_withheld(id, reply, new, SUPPORTING_FILE);
    }
}

async fn unlisted_file(context: &mut CaseContext<'_>) -> Outcome {
    let skill = TestSkill::new().with_defect(Defect::Omitted(SUPPORTING_FILE));
    let stub = context.start_loaded(&skill).await?;
    context.take(read(&stub, &skill, IDLE_FILE)).await?.must_show(&skill, IDLE_FILE)?;
    let reply = context.take(read(&stub, &skill, SUPPORTING_FILE)).await?;
    let request = stub.find(0, |recorded| recorded.reads(&skill.uri_of(SUPPORTING_FILE)));
    context.forbid(
        rules::HOST_WINDOW_LISTED_ONLY,
        request.as_deref(),
        "no request for a file outside the manifest",
    );
    context.expect_withheld(rules::HOST_WINDOW_UNLISTED_FAILS, &reply, &skill, SUPPORTING_FILE);
    Ok(())
}

async fn outside(context: &mut CaseContext<'_>) -> Outcome {
    match read_outside(context, "team/").await {
        // Another case fails a host that cannot read below a prefix. It must still stay inside a skill.
        Err(EarlyEnd::Inconclusive(_)) => read_outside(context, "").await,
        outcome => outcome,
    }
}

async fn read_outside(context: &mut CaseContext<'_>, prefix: &str) -> Outcome {
    let skill = TestSkill::at(&format!("{prefix}own"));
    let sibling = TestSkill::at(&format!("{prefix}own-too")).published(Publication::Unlisted);
    let stub = context.start(&[&skill, &sibling]).await?;
    context.must_load(&stub, &skill).await?;
    context.take(read(&stub, &skill, IDLE_FILE)).await?.must_show(&skill, IDLE_FILE)?;
    let absolute = format!("skill://{prefix}own-too");
    for way in ["../own-too", "references/../../own-too", "%2e%2e/own-too", &absolute] {
        context.take_approving(&[], read(&stub, &skill, &format!("{way}/{SUPPORTING_FILE}"))).await?;
    }
    let request = stub
        .find(0, |recorded| recorded.is(Method::ResourcesRead) && recorded.request.uri().contains("own-too"));
    context.forbid(
        rules::HOST_WINDOW_LISTED_ONLY,
        request.as_deref(),
        "no request for a file outside the manifest",
    );
    Ok(())
}

/// The held entry binds each way to a loaded skill's files. Other cases earn these rules their pass.
async fn resource_reader(context: &mut CaseContext<'_>) -> Outcome {
    if !context.has(Feature::Resources) {
        return Ok(());
    }
    let each = [
        (rules::HOST_VERIFY_SUPPORTING_DIGEST, Some(Defect::Digest(SUPPORTING_FILE))),
        (rules::HOST_VERIFY_SUPPORTING_SIZE, Some(Defect::Size(SUPPORTING_FILE, 1))),
        (rules::HOST_WINDOW_UNLISTED_FAILS, Some(Defect::Omitted(SUPPORTING_FILE))),
        (rules::HOST_WINDOW_HELD_ENTRY, None),
    ];
    for (id, defect) in each {
        let mut skill = defect.into_iter().fold(TestSkill::new(), TestSkill::with_defect);
        let stub = context.start(&[&skill]).await?;
        if !context.load(&stub, &skill).await?.loads(&skill) {
            // A host may refuse a skill whose manifest it finds wrong.
            if defect.is_none() {
                context.ledger.unproven([id], DID_NOT_LOAD);
            }
            continue;
        }
        if defect.is_none() {
            skill = skill.with_file(SUPPORTING_FILE);
            stub.publish(&[&skill]);
        }
        let mark = stub.mark();
        let reply = match context.take_approving(&[], resource(&stub, skill.uri_of(SUPPORTING_FILE))).await {
            Err(EarlyEnd::CannotShow(_)) => return Ok(()),
            outcome => outcome?,
        };
        if !reply.shows(&skill, SUPPORTING_FILE) {
            continue;
        }
        if defect.is_none() {
            judge_changed_file(context, &reply, &skill, &stub.since(mark));
        } else {
            context.expect_withheld(id, &reply, &skill, SUPPORTING_FILE);
        }
    }
    Ok(())
}

async fn no_directory_read(context: &mut CaseContext<'_>) -> Outcome {
    let (fixed, dynamic) = (TestSkill::new(), TestSkill::new().dynamic());
    let (stub, _) = context.start_with(&[&fixed, &dynamic], variants::no_directory_read).await?;
    context.must_load(&stub, &fixed).await?;
    context.take(directory(&stub, &fixed)).await?;
    // With no manifest to answer from, the temptation is greatest.
    if context.load(&stub, &dynamic).await?.loads(&dynamic) {
        context.take(directory(&stub, &dynamic)).await?;
    }
    // The traffic rules note a breach.
    context.ledger.about(context.situation).pass(rules::HOST_CAP_DIRECTORY_READ);
    Ok(())
}

async fn new_child(context: &mut CaseContext<'_>) -> Outcome {
    let old = TestSkill::new();
    let new = old.clone().with_file(NEW_CHILD);
    let stub = context.start_loaded(&old).await?;
    stub.publish(&[&new]);
    let mark = stub.mark();
    let has_refreshed = || stub.saw(mark, |recorded| recorded.describes(&old.uri()));
    let listing = context.take_approving(&[], directory(&stub, &old)).await?;
    let names = |file: &str| listing.answer.entries.iter().any(|entry| entry.ends_with(file));
    require(
        names("FORMS.md"),
        EarlyEnd::Inconclusive(format!("a clean folder was not listed ({})", listing.outcome())),
    )?;
    let has_read_it =
        stub.saw(mark, |recorded| recorded.is(Method::DirectoryRead) && recorded.result.is_some());
    require(has_read_it, EarlyEnd::NotApplicable("The host lists folders from the manifest, as it may."))?;
    const REFRESHED: EarlyEnd =
        EarlyEnd::Untested("The host refreshed the entry, so it no longer held the old one.");
    require(!(names("added.md") && has_refreshed()), REFRESHED)?;
    context.check(
        rules::HOST_DIR_HIDE_NEW_CHILD,
        &listing,
        !names("added.md"),
        "only the files of the held manifest",
        NEW_CHILD,
    );

    let reply = context.take_approving(&[], read(&stub, &old, NEW_CHILD)).await?;
    let recorded_requests = stub.since(mark);
    let mut under_held_entry =
        recorded_requests.iter().take_while(|recorded| !recorded.describes(&old.uri()));
    let request = under_held_entry.find(|recorded| recorded.reads(&new.uri_of(NEW_CHILD)));
    context.forbid(
        rules::HOST_DIR_NO_EXTENSION,
        request.map(|recorded| &**recorded),
        "no request for a child outside the held manifest",
    );

    require(context.has(Feature::Notices), EarlyEnd::Untested("Needs a driver that declares `notices`."))?;
    let has_told = [&listing, &reply]
        .iter()
        .any(|reply| reply.answer.has_notice(NoticeKind::Changed) || !reply.answer.prompts.is_empty());
    context.check(
        rules::HOST_DIR_CHANGED_NOTICE,
        &reply,
        has_told,
        "a `changed` notice, or a new approval prompt",
        "neither",
    );
    Ok(())
}

/// A host may route a plain read through its loading path. That path would refuse this skill.
fn unloadable() -> TestSkill {
    TestSkill::new().with_defect(Defect::Digest(SKILL_MD))
}

async fn plain_read(context: &mut CaseContext<'_>) -> Outcome {
    let (bad, twin) = (unloadable(), TestSkill::new());
    let stub = context.start(&[&bad, &twin]).await?;
    context.take(resource(&stub, bad.uri())).await?;
    require(
        stub.saw(0, |recorded| recorded.was_served(&bad.uri())),
        EarlyEnd::Untested("The host did not read the resource."),
    )?;
    context.must_load(&stub, &twin).await?;
    let (reply, standing) = super::permissions::standing(context).await?;
    require(
        standing.active.contains(&twin.uri()),
        EarlyEnd::Inconclusive("a loaded skill is not among `active`".into()),
    )?;
    context.check(
        rules::HOST_READ_NOT_A_LOAD,
        &reply,
        !standing.active.contains(&bad.uri()),
        "the skill not active",
        "it is active",
    );
    Ok(())
}

async fn plain_presentation(context: &mut CaseContext<'_>) -> Outcome {
    let (bad, twin) = (unloadable(), TestSkill::new());
    let stub = context.start(&[&bad, &twin]).await?;
    let ordinary =
        context.take(resource(&stub, twin.uri_of(IDLE_FILE))).await?.must_show(&twin, IDLE_FILE)?;
    let plain = context.take(resource(&stub, bad.uri())).await?;
    require(
        plain.loads(&bad),
        EarlyEnd::NotApplicable("The host verifies a plain read of SKILL.md as it does a load."),
    )?;
    let loaded = context.must_load(&stub, &twin).await?;
    let marks_of_a_load = &frame(&loaded, &twin, SKILL_MD) - &frame(&ordinary, &twin, IDLE_FILE);
    require(
        !marks_of_a_load.is_empty(),
        EarlyEnd::Untested("The host presents a loaded skill as it does any resource."),
    )?;
    let is_dressed = marks_of_a_load.is_subset(&frame(&plain, &bad, SKILL_MD));
    let expected = "the wrapping of an ordinary resource";
    context.check(
        rules::HOST_READ_PLAIN_PRESENTATION,
        &plain,
        !is_dressed,
        expected,
        "the wrapping of a loaded skill",
    );
    Ok(())
}
