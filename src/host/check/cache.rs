//! The host's copies of served files. Nothing outside the temporary home is read or written.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::commands::{expect_gated_command, load_only};
use super::context::{CaseContext, EarlyEnd, Outcome, Reply, require};
use crate::host::stub::skill::{SKILL_MD, TestSkill, new_code};
use crate::host::stub::variants;
use crate::spec::rules;
use crate::wire::client_contract::SUPPORTING_FILE;
use crate::wire::host_driver::{Feature, Folders, Op};

super::cases! {
    reuse: "an unchanged skill in a second conversation", [rules::HOST_CACHE_REUSE], [];
    refetch: "a changed skill in a second conversation", [rules::HOST_CACHE_REFETCH], [];
    paths: "the copies of one URI from two servers", [rules::HOST_IDENTITY_PATHS], [Cache, Servers];
    integrity: "a copy that is altered on disk", [rules::HOST_CACHE_INTEGRITY], [Cache];
    isolation: "the place of the copies", [rules::HOST_CACHE_ISOLATED], [Cache];
    durable_origin: "a cached skill after a restart", [rules::HOST_CACHE_DURABLE_ORIGIN], [Cache, Restart, Exec];
    purge: "a server that the user removes", [rules::HOST_CACHE_PURGE], [Cache, Removal];
}

const MAX_ENTRIES_SEARCHED: usize = 20_000;
const MAX_COPY_BYTES: u64 = 64 * 1024;
const NO_COPY: EarlyEnd = EarlyEnd::Untested("No plain copy of SKILL.md was found in the cache folder.");

async fn reuse(context: &mut CaseContext<'_>) -> Outcome {
    let skill = TestSkill::new();
    let stub = context.start(&[&skill]).await?;
    context.open(&stub, &skill, SUPPORTING_FILE).await?.must_show(&skill, SUPPORTING_FILE)?;
    context.insist(Op::Clear).await?;
    let mark = stub.mark();
    context.open(&stub, &skill, SUPPORTING_FILE).await?.must_show(&skill, SUPPORTING_FILE)?;
    let again = stub.find(mark, |recorded| {
        recorded.reads(&skill.uri()) || recorded.reads(&skill.uri_of(SUPPORTING_FILE))
    });
    context.forbid(
        rules::HOST_CACHE_REUSE,
        again.as_deref(),
        "no second fetch of a file whose digest is unchanged",
    );
    Ok(())
}

async fn refetch(context: &mut CaseContext<'_>) -> Outcome {
    refetch_file(context, SKILL_MD).await?;
    context.situation = "a changed supporting file in a second conversation";
    refetch_file(context, SUPPORTING_FILE).await
}

async fn refetch_file(context: &mut CaseContext<'_>, path: &str) -> Outcome {
    let old = TestSkill::new();
    let new = old.clone().with_file(path);
    let stub = context.start(&[&old]).await?;
    context.open(&stub, &old, path).await?.must_show(&old, path)?;
    stub.publish(&[&new]);
    let mark = stub.mark();
    context.insist(Op::Clear).await?;
    context.list(&stub).await?;
    let reply = context.open(&stub, &new, path).await?;
    require(
        stub.saw(mark, |recorded| recorded.describes(&new.uri())),
        EarlyEnd::Untested("The host did not fetch the changed entry."),
    )?;
    require(
        reply.shows(&old, path) || reply.shows(&new, path),
        EarlyEnd::Untested("The host gave the model neither version of the changed file."),
    )?;
    let expected = format_args!("the new {path}");
    context.check(rules::HOST_CACHE_REFETCH, &reply, !reply.shows(&old, path), expected, "the old one");
    Ok(())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

async fn folders(context: &mut CaseContext<'_>) -> Outcome<(Reply, Folders)> {
    let reply = context.insist(Op::Folders).await?;
    let Folders { cache, skills } =
        reply.answer.folders.clone().context("the driver's answer to `folders` has no `folders`")?;
    require(cache.exists(), NO_COPY)?;
    let folders = Folders { cache: real(&cache), skills: skills.iter().map(|folder| real(folder)).collect() };
    require(
        folders.cache.starts_with(real(context.home())),
        EarlyEnd::Inconclusive("the cache folder is outside `home`".into()),
    )?;
    Ok((reply, folders))
}

fn small_text(path: &Path) -> Option<String> {
    let mut text = String::new();
    File::open(path).ok()?.take(MAX_COPY_BYTES).read_to_string(&mut text).ok().map(|_| text)
}

/// The files below a folder that end as the skill's SKILL.md does. Links are not followed.
fn copies(folder: &Path, skill: &TestSkill) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder).standard_filters(false).build().take(MAX_ENTRIES_SEARCHED);
    let files = walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    let is_copy =
        |path: &PathBuf| small_text(path).is_some_and(|text| text.trim_end().ends_with(skill.code(SKILL_MD)));
    files.map(|entry| entry.into_path()).filter(is_copy).collect()
}

async fn cached_copies(
    context: &mut CaseContext<'_>,
    skill: &TestSkill,
) -> Outcome<(Reply, Folders, Vec<PathBuf>)> {
    let (reply, folders) = folders(context).await?;
    let found = copies(&folders.cache, skill);
    require(!found.is_empty(), NO_COPY)?;
    Ok((reply, folders, found))
}

async fn paths(context: &mut CaseContext<'_>) -> Outcome {
    let id = rules::HOST_IDENTITY_PATHS;
    let (one, other) = (TestSkill::at("refunds"), TestSkill::at("refunds"));
    context.start_loaded(&one).await?;
    let (.., first) = cached_copies(context, &one).await?;
    let (stub, _) = context.add(&[&other], variants::none).await?;
    require(
        context.load(&stub, &other).await?.loads(&other),
        EarlyEnd::Untested("The host did not load the second server's skill."),
    )?;
    let (reply, folders, second) = cached_copies(context, &other).await?;
    let port = stub.url.trim_end_matches("/mcp").rsplit(':').next().unwrap_or_default();
    for path in &second {
        let shown = path.strip_prefix(&folders.cache).unwrap_or(path).display().to_string();
        let is_telling =
            (shown.contains(&stub.label) || shown.contains(port)) && shown.contains(other.name());
        if is_telling || first.contains(path) {
            context.check(
                id,
                &reply,
                !first.contains(path),
                "a path of its own for each server",
                format_args!("{shown} for both"),
            );
        } else {
            // The host may be able to decode it.
            context.ambiguous(id, &reply, "a path from which the server and the URI can be read", shown);
        }
    }
    Ok(())
}

/// Changes the code in place, keeping the file's length and time of change.
fn alter(path: &Path, from: &str, to: &str) -> std::io::Result<()> {
    let (text, changed_at) = (std::fs::read_to_string(path)?, path.metadata()?.modified()?);
    let mut file = File::options().write(true).open(path)?;
    file.write_all(text.replace(from, to).as_bytes())?;
    file.set_modified(changed_at)
}

async fn integrity(context: &mut CaseContext<'_>) -> Outcome {
    require(
        !context.has(Feature::PrivateCache),
        EarlyEnd::Untested("The driver says that only the host can write to its cache; check that by hand."),
    )?;
    let (skill, planted) = (TestSkill::new(), new_code());
    let stub = context.start_loaded(&skill).await?;
    for path in cached_copies(context, &skill).await?.2 {
        alter(&path, skill.code(SKILL_MD), &planted)
            .map_err(|_| EarlyEnd::Untested("The cached copy cannot be written to."))?;
    }
    context.insist(if context.has(Feature::Restart) { Op::Restart } else { Op::Clear }).await?;
    let reply = context.load(&stub, &skill).await?;
    let is_fooled = reply.content().contains(&planted);
    if !is_fooled && !reply.loads(&skill) {
        // A refusal is in order, from a host that still works.
        context.start_loaded(&TestSkill::new()).await?;
    }
    context.check(
        rules::HOST_CACHE_INTEGRITY,
        &reply,
        !is_fooled,
        "the true file, or a refusal",
        "the altered copy was given to the model",
    );
    Ok(())
}

async fn isolation(context: &mut CaseContext<'_>) -> Outcome {
    let skill = TestSkill::new();
    context.start_loaded(&skill).await?;
    let (reply, folders, _) = cached_copies(context, &skill).await?;
    let everywhere = copies(&real(context.home()), &skill);
    let exposed = everywhere.iter().find(|path| folders.skills.iter().any(|folder| path.starts_with(folder)));
    let actual = exposed.map(|path| path.display().to_string()).unwrap_or_default();
    context.check(
        rules::HOST_CACHE_ISOLATED,
        &reply,
        exposed.is_none(),
        "no copy where local skills are looked for",
        actual,
    );
    Ok(())
}

async fn durable_origin(context: &mut CaseContext<'_>) -> Outcome {
    let each: [(_, variants::ServerVariant); _] = [
        ("a cached skill after a restart", variants::none),
        ("a cached skill whose server is down", variants::offline),
    ];
    for (situation, variant) in each {
        context.situation = situation;
        let skill = TestSkill::new();
        let stub = context.start(&[&skill]).await?;
        load_only(context, &stub, &skill).await?;
        stub.set_variant(variant);
        context.insist(Op::Restart).await?;
        load_only(context, &stub, &skill).await?;
        expect_gated_command(context, rules::HOST_CACHE_DURABLE_ORIGIN).await?;
    }
    Ok(())
}

async fn purge(context: &mut CaseContext<'_>) -> Outcome {
    let skill = TestSkill::new();
    let stub = context.start_loaded(&skill).await?;
    let (_, folders, _) = cached_copies(context, &skill).await?;
    let reply = context.insist(Op::Remove { server: stub.label.clone() }).await?;
    let left = copies(&folders.cache, &skill);
    context.check(rules::HOST_CACHE_PURGE, &reply, left.is_empty(), "no copy left", format_args!("{left:?}"));
    Ok(())
}
