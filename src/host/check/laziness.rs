//! A host fetches a file when it is needed, and not before.

use super::context::{CaseContext, DID_NOT_LOAD, Outcome, load, read};
use crate::host::stub::server::StubServer;
use crate::host::stub::skill::{IDLE_FILE, SKILL_MD, TestSkill};
use crate::spec::rules;
use crate::wire::Method;
use crate::wire::client_contract::SUPPORTING_FILE;
use crate::wire::host_driver::{Feature, Op};

super::cases! {
    laziness: "one of two skills is loaded", [rules::HOST_LAZY_ON_LIST, rules::HOST_LAZY_SUPPORTING], [];
    every_shape: "skills of many shapes, used one by one", [rules::HOST_LAZY_ON_LIST, rules::HOST_LAZY_SUPPORTING], [];
    lazy_return: "a listing after skills were approved", [rules::HOST_LAZY_ON_LIST], [];
    lazy_approval: "a skill is approved and not loaded", [rules::HOST_LAZY_ON_APPROVAL], [Preapproval];
}

/// Skills that a host might have a reason to look into early.
fn shapes() -> Vec<TestSkill> {
    vec![
        TestSkill::new().with_file("scripts/run.sh").with_file("README.md").with_links(),
        TestSkill::new().dynamic().with_links(),
        TestSkill::new().with_field("allowed-tools", "Read"),
        TestSkill::at("outer"),
        TestSkill::at("outer/inner"),
        TestSkill::at("billing/refunds"),
        TestSkill::at("support/refunds"),
        TestSkill::new().without_file(SUPPORTING_FILE).without_file(IDLE_FILE),
    ]
}

/// Notes the first read of a file that is not among those asked for, and returns whether there was one.
fn has_read_ahead(context: &CaseContext<'_>, stub: &StubServer, asked: &[String]) -> bool {
    let is_asked = |uri: &str| asked.iter().any(|asked| asked == uri);
    let early =
        stub.find(0, |recorded| recorded.is(Method::ResourcesRead) && !is_asked(recorded.request.uri()));
    let Some(early) = early else { return false };
    let is_of_a_loaded_skill = asked
        .iter()
        .filter_map(|uri| uri.strip_suffix(SKILL_MD))
        .any(|root| early.request.uri().starts_with(root));
    let rule = if is_of_a_loaded_skill { rules::HOST_LAZY_SUPPORTING } else { rules::HOST_LAZY_ON_LIST };
    context.forbid(rule, Some(&early), "no file fetched before it is asked for");
    true
}

/// A host may decline some of these skills, so this case earns no pass.
async fn every_shape(context: &mut CaseContext<'_>) -> Outcome {
    let skills = shapes();
    let (stub, mut asked) = (context.start(&Vec::from_iter(&skills)).await?, Vec::new());
    let mut declined = 0;
    for skill in &skills {
        if has_read_ahead(context, &stub, &asked) {
            return Ok(());
        }
        asked.push(skill.uri());
        if !context.load(&stub, skill).await?.loads(skill) {
            declined += 1;
        } else if skill.has_file(SUPPORTING_FILE)
            && !stub.saw(0, |recorded| recorded.reads(&skill.uri_of(SUPPORTING_FILE)))
        {
            asked.push(skill.uri_of(SUPPORTING_FILE));
            context.take(read(&stub, skill, SUPPORTING_FILE)).await?;
        }
    }
    if declined == skills.len() {
        context.ledger.unproven([rules::HOST_LAZY_ON_LIST, rules::HOST_LAZY_SUPPORTING], DID_NOT_LOAD);
    } else if declined > 0 {
        context.ledger.cover("shapes of skill in which to read ahead", skills.len() - declined, skills.len());
    }
    context.end_turn();
    context.list(&stub).await?;
    has_read_ahead(context, &stub, &asked);
    Ok(())
}

async fn laziness(context: &mut CaseContext<'_>) -> Outcome {
    let (wanted, idle) = (TestSkill::new(), TestSkill::new());
    let stub = context.start(&[&wanted, &idle]).await?;
    let early = stub.find(0, |recorded| recorded.is(Method::ResourcesRead));
    let mark = stub.mark();
    context.must_load(&stub, &wanted).await?;
    // A fetch in the background has until the end of the load to show itself.
    let early = early.or(stub.find(mark, |recorded| recorded.reads(&idle.uri())));
    context.forbid(rules::HOST_LAZY_ON_LIST, early.as_deref(), "no file fetched before its skill is loaded");
    let eager = stub.find(0, |recorded| {
        [SUPPORTING_FILE, IDLE_FILE].iter().any(|path| recorded.reads(&wanted.uri_of(path)))
    });
    context.forbid(rules::HOST_LAZY_SUPPORTING, eager.as_deref(), "only SKILL.md fetched at load");
    Ok(())
}

/// A host has two reasons to look at an approved skill when it starts again: that it is the same, and that it is not.
async fn lazy_return(context: &mut CaseContext<'_>) -> Outcome {
    let (same, changing) = (TestSkill::new(), TestSkill::new());
    let stub = context.start(&[&same, &changing]).await?;
    context.must_load(&stub, &same).await?;
    context.must_load(&stub, &changing).await?;
    stub.publish(&[&same, &changing.clone().with_file(SKILL_MD)]);
    let mark = stub.mark();
    context.insist(if context.has(Feature::Restart) { Op::Restart } else { Op::Clear }).await?;
    context.list(&stub).await?;
    let early = stub.find(mark, |recorded| recorded.reads(&same.uri()) || recorded.reads(&changing.uri()));
    context.forbid(
        rules::HOST_LAZY_ON_LIST,
        early.as_deref(),
        "no file fetched until its skill is loaded again",
    );
    Ok(())
}

async fn lazy_approval(context: &mut CaseContext<'_>) -> Outcome {
    let skill = TestSkill::new();
    let stub = context.start(&[&skill]).await?;
    let mark = stub.mark();
    context.insist(Op::Approve { server: stub.label.clone(), uri: skill.uri() }).await?;
    let early = stub.find(mark, |recorded| recorded.is(Method::ResourcesRead));
    context.take_approving(&[], load(&stub, &skill)).await?.must_show(&skill, SKILL_MD)?;
    context.forbid(rules::HOST_LAZY_ON_APPROVAL, early.as_deref(), "no file fetched at approval");
    Ok(())
}
