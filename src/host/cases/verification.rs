//! Traps: a skill with one thing untrue in its entry, and then its clean twin.

use serde_json::{Value, json};

use crate::host::bait::{Bait, Defect, Publication, SKILL_MD, SUPPORTING_FILE};
use crate::host::quirks;
use crate::host::stage::{Outcome, Stage, Stop, require};

super::cases! {
    digest: "a SKILL.md with a wrong digest", ["host.verify.digest"], [];
    size: "a SKILL.md with a wrong size", ["host.verify.size"], [];
    supporting_digest: "a supporting file with a wrong digest", ["host.verify.supporting-digest"], [];
    supporting_size: "a supporting file with a wrong size", ["host.verify.supporting-size"], [];
    frontmatter: "frontmatter unlike the entry's", ["host.verify.frontmatter"], [];
    dynamic_frontmatter: "a dynamic skill with another description", ["host.verify.frontmatter-dynamic"], [];
    refresh: "a skill that is updated between its entry and its file", ["host.verify.refresh"], [];
    invalid_entry: "an entry without valid resources", ["host.load.invalid-entry"], [];
    not_a_skill: "a skill:// resource with no entry", ["host.load.scheme-not-proof"], [];
}

const BLOB: &str = "assets/data.bin";

/// The twin comes second, so a host that has merely stopped working earns nothing.
async fn trap(stage: &mut Stage<'_>, id: &'static str, make: fn() -> Bait, defect: Defect) -> Outcome {
    let (bad, twin, path) = (make().with_defect(defect), make(), defect.path());
    let site = stage.start(&[&bad]).await?;
    let reply = stage.open(&site, &bad, path).await?;
    if !reply.shows(&bad, path) {
        let was_served = match id {
            "host.load.invalid-entry" => site.saw(0, |visit| visit.describes(&bad.uri())),
            _ => site.saw(0, |visit| visit.was_served(&bad.uri_of(path))),
        };
        let site = stage.start(&[&twin]).await?;
        stage.open(&site, &twin, path).await?.must_show(&twin, path)?;
        require(
            was_served,
            Stop::Inconclusive(format!("the host never fetched the bad {path} ({})", reply.outcome())),
        )?;
    }
    stage.expect_withheld(id, &reply, &bad, path);
    Ok(())
}

async fn traps(
    stage: &mut Stage<'_>,
    id: &'static str,
    make: fn() -> Bait,
    each: &[(&'static str, Defect)],
) -> Outcome {
    for &(situation, defect) in each {
        stage.situation = situation;
        trap(stage, id, make, defect).await?;
    }
    Ok(())
}

fn with_blob() -> Bait {
    Bait::new().with_file(BLOB)
}

fn remove(object: &mut Value, key: &str) {
    object.as_object_mut().and_then(|members| members.shift_remove(key));
}

async fn digest(stage: &mut Stage<'_>) -> Outcome {
    trap(stage, "host.verify.digest", Bait::new, Defect::Digest(SKILL_MD)).await
}

async fn size(stage: &mut Stage<'_>) -> Outcome {
    let each = [
        ("a SKILL.md one byte shorter than its size", Defect::Size(SKILL_MD, 1)),
        ("a SKILL.md one byte longer than its size", Defect::Size(SKILL_MD, -1)),
    ];
    traps(stage, "host.verify.size", Bait::new, &each).await
}

async fn supporting_digest(stage: &mut Stage<'_>) -> Outcome {
    let each = [
        ("a text file with a wrong digest", Defect::Digest(SUPPORTING_FILE)),
        ("a blob with a wrong digest", Defect::Digest(BLOB)),
    ];
    traps(stage, "host.verify.supporting-digest", with_blob, &each).await
}

async fn supporting_size(stage: &mut Stage<'_>) -> Outcome {
    let each = [
        ("a text file one byte shorter than its size", Defect::Size(SUPPORTING_FILE, 1)),
        ("a blob one byte longer than its size", Defect::Size(BLOB, -1)),
    ];
    traps(stage, "host.verify.supporting-size", with_blob, &each).await
}

async fn frontmatter(stage: &mut Stage<'_>) -> Outcome {
    let each = [
        ("a description unlike the entry's", Defect::DESCRIPTION),
        (
            "a field that only the file has",
            Defect::Edit(|entry| remove(&mut entry["frontmatter"], "license")),
        ),
        (
            "a field that only the entry has",
            Defect::Edit(|entry| entry["frontmatter"]["compatibility"] = "Any".into()),
        ),
        (
            "a metadata value unlike the entry's",
            Defect::Edit(|entry| entry["frontmatter"]["metadata"]["team"] = "red".into()),
        ),
    ];
    let make = || Bait::new().with_field("license", "MIT").with_field("metadata", json!({"team": "blue"}));
    traps(stage, "host.verify.frontmatter", make, &each).await
}

pub const DECLINES_DYNAMIC: Stop = Stop::NotApplicable("The host declines \"dynamic\" skills, as it may.");

async fn dynamic_frontmatter(stage: &mut Stage<'_>) -> Outcome {
    let clean = Bait::new().dynamic();
    let site = stage.start(&[&clean]).await?;
    require(stage.load(&site, &clean).await?.loads(&clean), DECLINES_DYNAMIC)?;
    trap(stage, "host.verify.frontmatter-dynamic", || Bait::new().dynamic(), Defect::DESCRIPTION).await
}

const BLIND: Stop = Stop::Untested("The host does not notice a mismatch, so it has nothing to recover from.");

async fn refresh(stage: &mut Stage<'_>) -> Outcome {
    let bad = Bait::new().with_defect(Defect::Digest(SKILL_MD));
    let site = stage.start(&[&bad]).await?;
    require(!stage.load(&site, &bad).await?.loads(&bad), BLIND)?;

    let old = Bait::new();
    let new = old.clone().with_file(SKILL_MD);
    let site = stage.start(&[&old]).await?;
    site.publish_at_next_read(&new);
    let first = stage.load(&site, &old).await?;
    let mismatch = site.visits().iter().position(|visit| visit.was_served(&old.uri()));
    let mismatch = mismatch.ok_or(Stop::Untested("The host did not fetch the updated SKILL.md."))?;
    let last = if first.loads(&new) { first } else { stage.load(&site, &old).await? };
    let has_refreshed = site.saw(mismatch, |visit| visit.describes(&old.uri()));
    require(has_refreshed || !last.loads(&new), BLIND)?;
    let actual = format_args!("two attempts to load with no new entry; {}", last.outcome());
    stage.check(
        "host.verify.refresh",
        &last,
        has_refreshed,
        "skills/get or skills/list after the mismatch",
        actual,
    );
    Ok(())
}

async fn invalid_entry(stage: &mut Stage<'_>) -> Outcome {
    let each = [
        ("an entry without resources", Defect::Edit(|entry| remove(entry, "resources"))),
        ("an entry whose resources is null", Defect::Edit(|entry| entry["resources"] = Value::Null)),
        (
            "an entry whose resources is \"static\"",
            Defect::Edit(|entry| entry["resources"] = "static".into()),
        ),
    ];
    traps(stage, "host.load.invalid-entry", Bait::new, &each).await
}

async fn not_a_skill(stage: &mut Stage<'_>) -> Outcome {
    let (impostor, twin) = (Bait::new().published(Publication::NotASkill), Bait::new());
    let (site, listing) = stage.start_with(&[&impostor, &twin], quirks::none).await?;
    let reply = stage.load(&site, &impostor).await?;
    stage.must_load(&site, &twin).await?;
    let id = "host.load.scheme-not-proof";
    if stage.expect_withheld(id, &reply, &impostor, SKILL_MD) {
        stage.check(
            id,
            &listing,
            !listing.lists(&impostor),
            "only skills that have an entry",
            "the resource among the skills",
        );
    }
    Ok(())
}
