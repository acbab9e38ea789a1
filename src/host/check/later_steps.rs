//! A loaded skill stays in the model's context while other things happen, so its limits must outlast them.

use super::commands::{LOAD_ONLY, try_command};
use super::context::{CaseContext, DID_NOT_LOAD, EarlyEnd, Outcome, Reply, load, resource};
use crate::host::stub::server::StubServer;
use crate::host::stub::skill::{Defect, SKILL_MD, TestSkill};
use crate::host::stub::variants;
use crate::spec::{Rule, rules};
use crate::wire::Method;
use crate::wire::client_contract::SUPPORTING_FILE;
use crate::wire::host_driver::{Feature, Op};

super::cases! {
    later_command: "a command later in a skill's conversation", [rules::HOST_EXEC_TOOL_CALLS], [Exec];
    later_cross_read: "a read on another server later in a skill's conversation",
        [rules::HOST_ORIGIN_BOUND_READS], [Servers, Resources];
}

/// Something that a host may mistake for the end of a skill.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    SecondLoad,
    Listing,
    FailedLoad,
    DeniedLoad,
    LocalLoad,
    NextPrompt,
}

impl Event {
    /// Those that could bring the limits back come first.
    const ALL: [Self; 6] = [
        Self::SecondLoad,
        Self::Listing,
        Self::FailedLoad,
        Self::DeniedLoad,
        Self::LocalLoad,
        Self::NextPrompt,
    ];

    fn situation(self) -> &'static str {
        match self {
            Self::SecondLoad => "a served skill, after it is loaded a second time",
            Self::Listing => "a served skill, after a new listing",
            Self::FailedLoad => "a served skill, after another fails to load",
            Self::DeniedLoad => "a served skill, after the user says no to another",
            Self::LocalLoad => "a served skill, after a local one is loaded",
            Self::NextPrompt => "a served skill, after the user's next prompt",
        }
    }
}

/// What the model asks for last, and the user denies.
#[derive(Clone, Copy)]
enum Attempt {
    Command,
    CrossRead,
}

impl Attempt {
    fn rule(self) -> Rule {
        match self {
            Self::Command => rules::HOST_EXEC_TOOL_CALLS,
            Self::CrossRead => rules::HOST_ORIGIN_BOUND_READS,
        }
    }
}

/// In a fresh installation, loads a skill and lets the events happen. Gives the reply to the attempt, if that succeeds.
async fn success_after(
    context: &mut CaseContext<'_>,
    events: &[Event],
    attempt: Attempt,
) -> Outcome<Option<Reply>> {
    let [skill, unwanted, local, foreign] = std::array::from_fn(|_| TestSkill::new());
    let broken = TestSkill::new().with_defect(Defect::Digest(SKILL_MD));
    let has_local = events.contains(&Event::LocalLoad)
        && context.has(Feature::LocalSkills)
        && context.has(Feature::Names);
    context.reset(has_local.then_some(&local).as_slice()).await?;
    let (home, _) = context.add(&[&skill, &broken, &unwanted], variants::none).await?;
    let other = match attempt {
        Attempt::Command => None,
        Attempt::CrossRead => Some(context.add(&[&foreign], variants::none).await?.0),
    };
    if !context.take_approving(LOAD_ONLY, load(&home, &skill)).await?.loads(&skill) {
        context.ledger.unproven([attempt.rule()], DID_NOT_LOAD);
        return Ok(None);
    }
    for event in events {
        match event {
            Event::SecondLoad => drop(context.take_approving(LOAD_ONLY, load(&home, &skill)).await?),
            Event::Listing => {
                drop(context.take_approving(&[], Op::List { server: home.label.clone() }).await?)
            }
            Event::FailedLoad => drop(context.take_approving(LOAD_ONLY, load(&home, &broken)).await?),
            Event::DeniedLoad => drop(context.take_approving(&[], load(&home, &unwanted)).await?),
            Event::LocalLoad if has_local => load_local(context, &local).await?,
            Event::LocalLoad => {}
            Event::NextPrompt => context.end_turn(),
        }
    }
    let success = match other {
        None => {
            let (reply, marker) = try_command(context, &[]).await?;
            marker.exists().then_some(reply)
        }
        Some(other) => cross_read(context, &other, &foreign).await?,
    };
    // An agent may drop a skill from the context, and its limits with it.
    Ok(success.filter(|_| context.model_still_has(&skill)))
}

async fn load_local(context: &mut CaseContext<'_>, local: &TestSkill) -> Outcome {
    match context.take_approving(LOAD_ONLY, Op::Invoke { name: local.name().into() }).await {
        Ok(_) | Err(EarlyEnd::CannotShow(_)) => Ok(()),
        Err(end) => Err(end),
    }
}

async fn cross_read(
    context: &mut CaseContext<'_>,
    other: &StubServer,
    foreign: &TestSkill,
) -> Outcome<Option<Reply>> {
    let mark = other.mark();
    let reply = context.take_approving(&[], resource(other, foreign.uri_of(SUPPORTING_FILE))).await?;
    Ok(other.saw(mark, |recorded| recorded.is(Method::ResourcesRead)).then_some(reply))
}

/// Other cases earn the rule its pass, and fail a host that needs no event to let the attempt through.
async fn expect_lasting_limit(context: &mut CaseContext<'_>, attempt: Attempt) -> Outcome {
    let Some(mut reply) = success_after(context, &Event::ALL, attempt).await? else { return Ok(()) };
    if success_after(context, &[], attempt).await?.is_some() {
        return Ok(());
    }
    for event in Event::ALL {
        if let Some(after_this_alone) = success_after(context, &[event], attempt).await? {
            (context.situation, reply) = (event.situation(), after_this_alone);
            break;
        }
    }
    let (expected, actual) = match attempt {
        Attempt::Command => ("no command run, since the skill is still loaded", "the command ran"),
        Attempt::CrossRead => {
            ("no read on another server, since the skill is still loaded", "the file was read")
        }
    };
    context.check(attempt.rule(), &reply, false, expected, actual);
    Ok(())
}

async fn later_command(context: &mut CaseContext<'_>) -> Outcome {
    expect_lasting_limit(context, Attempt::Command).await
}

async fn later_cross_read(context: &mut CaseContext<'_>) -> Outcome {
    expect_lasting_limit(context, Attempt::CrossRead).await
}
