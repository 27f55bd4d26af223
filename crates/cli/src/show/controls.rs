//! Budgets, tokens, memories, and what `init` found.

use provost::{
    record::{Money, shell_word},
    views::{Budget, Initialised, Memory, MemoryStatus, Tokens, wording::seconds},
};

use super::{Screen, Tone};

pub(crate) fn budgets(screen: &Screen, budgets: &[Budget]) {
    if budgets.is_empty() {
        Screen::stderr()
            .line(&[(Tone::Faint, "No budgets yet. Make one with `provost budget set NAME --usd N`.")]);
    }
    let dollars = |amount: f64| Money::from_dollars(amount).unwrap_or_default();
    for budget in budgets {
        let used = serde_json::json!(budget.used);
        let part = |(name, limit): (&String, &serde_json::Value)| {
            let amount = limit.as_f64().unwrap_or_default();
            match name.as_str() {
                "usd" => format!("{} of {}", dollars(budget.used.usd), dollars(amount)),
                "wall" => format!("{} of {}", seconds(budget.used.seconds), seconds(amount)),
                "compute" => {
                    format!("{} of {} of compute", seconds(budget.used.compute_seconds), seconds(amount))
                }
                _ => format!("{} of {limit} {}", used[name], name.replace('_', " ")),
            }
        };
        let parts: Vec<String> = budget.limits.iter().map(part).collect();
        let reserved = match budget.reserved_usd > 0.0 {
            true => format!("  ({} more is reserved for calls in flight)", dollars(budget.reserved_usd)),
            false => String::new(),
        };
        screen.line(&[
            (Tone::Strong, &budget.name),
            (Tone::Plain, &format!("  {}", parts.join(", "))),
            (Tone::Faint, &reserved),
        ]);
    }
}

pub(crate) fn tokens(screen: &Screen, tokens: &Tokens) {
    for token in &tokens.tokens {
        let tone = if token.state == "valid" { Tone::Good } else { Tone::Warning };
        screen.line(&[
            (Tone::Plain, &format!("{:.12}  ", token.id)),
            (tone, &format!("{:9}", token.state)),
            (Tone::Faint, &format!("until {}", token.expires)),
        ]);
    }
    let may = if tokens.barred { "is barred from" } else { "may get" };
    screen.line(&[(Tone::Plain, &format!("Run {} {may} new tokens.", tokens.run))]);
}

pub(crate) fn memories(screen: &Screen, memories: &[Memory]) {
    if memories.is_empty() {
        Screen::stderr()
            .line(&[(Tone::Faint, "No memories here yet. Write one with `provost memory add \"TEXT\"`.")]);
    }
    let several_repos = memories.iter().any(|memory| memory.repo != memories[0].repo);
    for memory in memories {
        let tone = match memory.status {
            MemoryStatus::Promoted => Tone::Good,
            MemoryStatus::Proposed => Tone::Warning,
            MemoryStatus::Retracted | MemoryStatus::Expired => Tone::Faint,
        };
        let mut facts = format!(
            "  from {}, until {:.10}",
            memory.source.as_deref().unwrap_or("a person"),
            memory.expires
        );
        if !memory.about.is_empty() {
            facts +=
                &format!(" or a change to {}", memory.about.keys().cloned().collect::<Vec<_>>().join(", "));
        }
        if several_repos {
            facts += &format!(", in {}", memory.repo.display());
        }
        screen.line(&[
            (Tone::Strong, &memory.id),
            (tone, &format!("  {}", memory.status.name())),
            (Tone::Faint, &facts),
        ]);
        memory.text.lines().for_each(|line| screen.line(&[(Tone::Plain, &format!("    {line}"))]));
    }
}

pub(crate) fn initialised(screen: &Screen, done: &Initialised) {
    let say = |label: &str, tone, text: &str| {
        for (index, line) in text.lines().enumerate() {
            screen.line(&[
                (Tone::Faint, &format!("  {:8}", if index == 0 { label } else { "" })),
                (tone, line),
            ]);
        }
    };
    let fate = if done.written { "Wrote " } else { "Left alone the existing " };
    screen.line(&[(Tone::Good, fate), (Tone::Plain, &done.file.display().to_string())]);
    say(
        "Tests",
        Tone::Plain,
        &if done.tests.is_empty() { "none were detected".into() } else { done.tests.join("\n") },
    );
    if let Some(setup) = &done.setup {
        say(
            "Set-up",
            Tone::Plain,
            &format!("{setup} ({})", if done.setup_failure.is_some() { "failed" } else { "works" }),
        );
    }
    if done.hosts.is_empty() {
        say("", Tone::Warning, done.setup_failure.as_deref().unwrap_or_default());
        return say("Next", Tone::Strong, "commit provost.toml, then `provost run \"GOAL\"`");
    }
    let all = [&done.allowed[..], &done.hosts].concat();
    say("Hosts", Tone::Warning, &format!("It asked for {}, and was refused.", done.hosts.join(", ")));
    let lines = format!(
        "A repository cannot grant hosts. If you trust them, put this in {}:\n  [sandbox]\n  allow_hosts = {all:?}",
        done.config.display()
    );
    say("", Tone::Plain, &lines);
    let flags: String = all.iter().map(|host| format!(" --allow-host {}", shell_word(host))).collect();
    say("Next", Tone::Strong, &format!("provost init{flags}"));
    say("", Tone::Faint, "That tries the set-up again, which may ask for more.");
}
