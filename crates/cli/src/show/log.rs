//! A run's events, as the signed lines themselves or in words.

use std::{thread, time::Duration};

use jiff::{Timestamp, tz::TimeZone};
use provost::{
    Harness,
    evidence::graph::words,
    record::{
        Action, Decision, Event, Fault, Footprint, Intercept, JournalEntry, Lapse, Observation, Problem,
        RunId, counted, one_line,
    },
};

use super::{Screen, Tone};

const WIDTH: usize = 100;
/// How often `--follow` looks for new events.
const FOLLOW_POLL: Duration = Duration::from_millis(200);

pub(crate) fn log(
    screen: &Screen,
    provost: &Harness,
    run: &RunId,
    as_json: bool,
    full: bool,
    follow: bool,
) -> Result<(), Problem> {
    let zone = TimeZone::system();
    let show = |entry: &JournalEntry<Event>| {
        if as_json {
            return screen.bytes(&[&entry.line[..], b"\n"].concat());
        }
        let when = Timestamp::from_millisecond(entry.ts_ms).unwrap_or_default().to_zoned(zone.clone());
        let (what, content) = (describe(&entry.event), provost.runs().content(&entry.event));
        let gist = if full || content.is_empty() {
            String::new()
        } else {
            format!("  {}", one_line(&content, WIDTH))
        };
        let place = format!("{:>4} {} ", entry.seq, when.strftime("%H:%M:%S"));
        screen.line(&[(Tone::Faint, &place), (Tone::Plain, &what), (Tone::Faint, &gist)]);
        if full {
            screen.quote("     | ", &content);
        }
    };
    let (run, mut next, mut follows) = (provost.get(run), 0, follow);
    run.log(|entry| {
        show(entry);
        next = entry.seq + 1;
    })?;
    while follows {
        // Asked first, so that the events with which the run stops are still shown.
        follows = run.is_under_way()?;
        let end = run.end()?.0;
        run.events(next..end)?.iter().for_each(show);
        next = end;
        if follows {
            thread::sleep(FOLLOW_POLL);
        }
    }
    Ok(())
}

fn describe(event: &Event) -> String {
    match event {
        Event::Started { origin, terms } => {
            format!("started from {:.7} by Provost {}", origin.base.commit, terms.provost)
        }
        Event::Resumed { .. } => "resumed".into(),
        Event::CutOff => "the command that was running is gone".into(),
        Event::Decided { op, action, ruling, approval } => {
            let action = match action {
                Action::Baseline => "baseline".into(),
                Action::Model { wait_ms: 0 } => "model call".into(),
                Action::Model { wait_ms } => format!("model call after {wait_ms} ms"),
                Action::Tool { tool, .. } => tool.clone(),
                Action::Agent => "agent".into(),
                Action::Relay { .. } => "the agent's model call".into(),
                Action::Proceed { .. } => "answer to the command".into(),
                Action::Opine { .. } => "opinion".into(),
                Action::Summarise => "summary".into(),
                Action::Compact { .. } => "compaction".into(),
                Action::HandIn { .. } => "hand-in".into(),
                Action::Delegate { children } => children
                    .iter()
                    .fold("delegation to".into(), |text, child| format!("{text} {}", child.run)),
                Action::Snapshot => "snapshot".into(),
                Action::Review { .. } => "review".into(),
                Action::Survey { .. } => "survey".into(),
                Action::Prepare => "commit".into(),
                Action::CatchUp { .. } => "move to the branch's head".into(),
                Action::Rebase { onto } => format!("rebase onto {onto:.7}"),
                Action::Send { effect } => format!("op{} to {}", effect.0, ruling.resource),
                Action::LookUp { effect, .. } => format!("look-up of op{}", effect.0),
                Action::Verify { tree } => format!("verification of {tree:.12}"),
            };
            let decision = match (ruling.decision, approval) {
                (Decision::Allow, _) => "allowed".into(),
                (Decision::Deny, _) => "denied".into(),
                (Decision::Ask, None) => "needs approval".into(),
                (Decision::Ask, Some(request)) => format!("allowed by approval {request}"),
            };
            format!("#{} {action} {decision} ({})", op.0, ruling.rule)
        }
        Event::Attempted { op, .. } => format!("#{} attempted", op.0),
        Event::Observed { op, millis, observation } => {
            format!("#{} {} ({millis} ms)", op.0, outcome(observation))
        }
        Event::Answered { note, .. } => format!("answered a call: {}", words(note)),
        Event::Told { note, .. } => format!("told the worker: {}", words(note)),
        Event::Planned { effect, .. } => {
            format!("planned {}{}", if effect.undoes.is_some() { "to undo " } else { "" }, effect.sink.name())
        }
        Event::Settled { effect, settlement } => format!("op{} settled: {}", effect.0, words(settlement)),
        Event::Asked { request } => format!("asked for approval {}", request.id),
        Event::Approved { request } => format!("{request} approved"),
        Event::Refused { request, .. } => format!("{request} denied"),
        Event::Voided { request, lapses } => {
            format!("{request} no longer applies: {}", Lapse::explain(lapses))
        }
        Event::Accepted { acceptance } => format!("accepted tree {:.12}", acceptance.tree),
        Event::Withdrawn { lapses } => format!("to be verified again: {}", Lapse::explain(lapses)),
        Event::Reopened { .. } => "reopened to look up, undo or give notice".into(),
        Event::Restored => "stopped as before".into(),
        Event::Rewound { seq, .. } => format!("rewound to before event {seq}"),
        Event::Continued => "taken up again".into(),
        Event::RoundBegan { round } => format!("a round began: {}", words(round.cause)),
        Event::Closing { stop } => format!("closing as {}", stop.status.name()),
        Event::Stopped { stop } => format!("stopped as {}", stop.status.name()),
    }
}

fn outcome(observation: &Observation) -> String {
    match observation {
        Observation::Baseline { memories, .. }
        | Observation::Tool { error: None, footprint: Footprint { memories, .. }, .. } => {
            memories.iter().fold("confirmed".into(), |text, memory| format!("{text}, told {memory}"))
        }
        Observation::Intercepted { request: Intercept::Model { .. }, .. } => "asks the model".into(),
        Observation::Intercepted { request: Intercept::Effect { effect, .. }, .. } => {
            format!("asks for `{}`", effect.sink.name())
        }
        Observation::Relayed { tokens, .. }
        | Observation::Summary { tokens, .. }
        | Observation::Opinion { tokens, .. } => {
            tokens.iter().fold("replied".into(), |text, tokens| format!("{text}, {} tokens", tokens.total()))
        }
        Observation::Exited { exit, .. } => {
            exit.map_or("ended at a limit".into(), |code| format!("exited with {code}"))
        }
        Observation::Compacted { opening, .. } => format!("compacted to {} bytes", opening.bytes),
        Observation::Delegated { children, .. } => children
            .iter()
            .map(|child| format!("{} {}", child.run, child.status.name()))
            .collect::<Vec<_>>()
            .join(", "),
        Observation::HandedIn { objection } => if objection.is_some() { "sent back" } else { "taken" }.into(),
        Observation::Reply { proposals, tokens, .. } => {
            let tokens = tokens.map(|tokens| format!(", {} tokens", tokens.total())).unwrap_or_default();
            format!("replied with {}{tokens}", counted(proposals.len(), "call"))
        }
        Observation::ModelFailed { fault: Fault { code, .. }, .. } => format!("failed: {code}"),
        Observation::Tool { error: Some(code), .. } => format!("failed: {code}"),
        Observation::Snapshot(candidate) => format!("captured tree {:.12}", candidate.tree),
        Observation::Verdict { outcome, .. } => format!("verdict: {}", outcome.label()),
        Observation::Unavailable { fault } => format!("could not run: {}", fault.code),
        Observation::Surveyed(survey) => format!("saw base {:.7} and tree {:.12}", survey.base, survey.tree),
        Observation::Prepared { .. } | Observation::Rebased { conflicts: None, .. } => "confirmed".into(),
        Observation::Rebased { .. } => "conflicts".into(),
        Observation::CaughtUp { parents, .. } => format!("the branch is at {:.7}", parents.head),
        Observation::Unfit { fault, .. } => format!("not fit to push: {}", fault.code),
        Observation::Sent { .. } => observation.state().name().into(),
        Observation::Found { matches, .. } => format!("found {}", matches.len()),
        Observation::Unknown => "outcome unknown".into(),
    }
}
