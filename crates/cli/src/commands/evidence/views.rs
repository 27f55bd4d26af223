//! Shows the views of a run: why, search, export and replay.

use std::{collections::HashMap, fs, path::Path};

use provost::{
    evidence::{
        WhySubject, export,
        graph::{Basis, Edge, Graph, Kind, Node, words},
    },
    record::{Checkpoint, ErrorCode, Problem, RunId, counted, name_some, shell_word},
};
use serde_json::json;

use crate::{
    args::ExportFormat,
    commands::{Format, REFUSED, Shell, evidence::say},
    show::{Screen, Tone},
};

/// The most model and tool calls that are shown of a long run, and the most edges of one node.
const MAX_STEPS: usize = 16;
const MAX_EDGES: usize = 12;

pub(super) fn why(
    shell: &Shell<'_>,
    named: Option<&str>,
    file: Option<&str>,
    all: bool,
) -> Result<u8, Problem> {
    let (run, step) = named
        .and_then(|named| named.split_once('-'))
        .map_or((named, None), |(run, step)| (Some(run), Some(step)));
    let run = shell.provost.runs().find(run, shell.cwd)?;
    let subject = file.map(WhySubject::File).or(step.map(WhySubject::Step)).unwrap_or(WhySubject::Run);
    let (starts, graph) = shell.provost.get(&run).why(&subject)?;
    let answer = json!({"run": run, "from": starts, "nodes": graph.nodes, "edges": graph.edges});
    shell.print(&answer, |screen, _| walk(screen, &graph, all));
    Ok(0)
}

fn walk(screen: &Screen, graph: &Graph, all: bool) {
    let mut edges: HashMap<&str, Vec<&Edge>> = HashMap::new();
    graph.edges.iter().for_each(|edge| edges.entry(&edge.from).or_default().push(edge));
    let (mut steps, most_edges) = (0, if all { usize::MAX } else { MAX_EDGES });
    for node in &graph.nodes {
        let is_step = matches!(node.kind, Kind::ModelCall | Kind::ToolCall | Kind::Edit | Kind::File);
        steps += usize::from(is_step);
        if is_step && steps > MAX_STEPS && !all {
            continue;
        }
        screen.line(&[
            (Tone::Strong, &format!("{:<11}", words(node.kind))),
            (Tone::Faint, &format!("{:<14}", handle(node))),
            (Tone::Plain, &node.label),
        ]);
        let own = edges.get(&*node.id).map_or(&[][..], Vec::as_slice);
        for (edge, to) in own.iter().take(most_edges).filter_map(|edge| Some((edge, graph.node(&edge.to)?))) {
            let (kind, to) = (words(to.kind), if to.kind == Kind::File { &to.label } else { handle(to) });
            let tone = if edge.basis == Basis::Inferred { Tone::Warning } else { Tone::Faint };
            screen.line(&[
                (Tone::Plain, &format!("{:13}{} {kind} {to}", "", words(edge.relation))),
                (tone, &format!("  ({})", words(edge.basis))),
            ]);
        }
        if own.len() > most_edges {
            say(screen, Tone::Faint, &format!("{:13}and {} more", "", own.len() - most_edges));
        }
    }
    if steps > MAX_STEPS && !all {
        say(
            screen,
            Tone::Warning,
            &format!("\n{} not shown; add --all.", counted(steps - MAX_STEPS, "earlier step")),
        );
    }
    say(
        screen,
        Tone::Faint,
        "\nInstrumented: a record names it. Derived: it follows by rule from their order. Inferred: a guess.\nAn edge shows what was at hand, and is no cause. `provost log` shows the records.",
    );
}

/// The id of its record, its operation or its memory.
fn handle(node: &Node) -> &str {
    node.id.split('/').next().unwrap_or_default()
}

pub(super) fn search(shell: &Shell<'_>, terms: &[String], all: bool, limit: u32) -> Result<u8, Problem> {
    shell.print(&shell.provost.runs().search(terms, shell.cwd, all, limit)?, |screen, found| {
        for hit in &found.hits {
            let place = format!("{:<14}{:<10} {:.12}  ", hit.record, hit.kind, hit.artifact);
            screen.line(&[(Tone::Faint, &place), (Tone::Plain, &hit.excerpt)]);
        }
        let notes = Screen::stderr();
        if found.hits.is_empty() && !found.more {
            say(
                &notes,
                Tone::Faint,
                if all {
                    "No run holds all of those words."
                } else {
                    "No run here holds all of those words; --all looks in every repository."
                },
            );
        } else if found.more {
            say(&notes, Tone::Faint, "There are more; raise --limit, or add a word.");
        }
        unreadable(&found.unreadable);
    });
    Ok(0)
}

pub(super) fn unreadable(runs: &[RunId]) {
    if !runs.is_empty() {
        let runs = name_some(&runs.iter().map(RunId::as_str).collect::<Vec<_>>());
        say(&Screen::stderr(), Tone::Warning, &format!("Left out, since their records are damaged: {runs}"));
    }
}

pub(super) fn export(
    shell: &Shell<'_>,
    run: &RunId,
    format: ExportFormat,
    out: Option<&Path>,
) -> Result<u8, Problem> {
    let provost = shell.provost;
    let document = match format {
        ExportFormat::Prov => export::prov(&provost.get(run).graph()?),
        ExportFormat::Dot => export::dot(&provost.get(run).graph()?).into(),
        ExportFormat::Mermaid => export::mermaid(&provost.get(run).graph()?).into(),
        ExportFormat::Atif => provost.get(run).atif()?,
        ExportFormat::Otlp => provost.get(run).otlp()?,
    };
    provost
        .get(run)
        .what_is_gone()?
        .inspect(|gone| say(&Screen::stderr(), Tone::Warning, &format!("Of run {run}, {gone}.")));
    match (out, document.as_str()) {
        (Some(path), drawing) => {
            save(path, &drawing.map_or_else(|| format!("{document}\n"), str::to_owned))?;
            shell.print(&json!({"run": run, "out": path.to_string_lossy()}), |screen, _| {
                say(screen, Tone::Plain, &format!("Wrote {}.", path.display()))
            });
        }
        (None, Some(drawing)) => shell
            .print(&json!({"run": run, "text": drawing}), |screen, _| screen.part(&[(Tone::Plain, drawing)])),
        (None, None) => shell.out.json(&document),
    }
    Ok(0)
}

fn save(path: &Path, text: &str) -> Result<(), Problem> {
    let hint = "name a file that you can write to";
    fs::write(path, text)
        .map_err(|error| Problem::new(ErrorCode::CannotExport, format!("{}: {error}", path.display()), hint))
}

pub(super) fn replay(shell: &Shell<'_>, run: &RunId, script: Option<&Path>) -> Result<u8, Problem> {
    let replays = match shell.provost.get(run).replay() {
        Err(problem) if problem.code == ErrorCode::StateDamaged => {
            shell.print(&json!({"run": run, "agrees": false, "error": problem}), |_, _| {});
            crate::show::problem(&Screen::stderr(), &problem);
            return Ok(REFUSED);
        }
        replays => replays?,
    };
    script.map(|path| save(path, &shell.provost.get(run).script()?)).transpose()?;
    let agrees =
        replays.iter().all(|replay| !matches!(replay.checkpoint, Checkpoint::Differs | Checkpoint::Damaged));
    if shell.format == Format::Json {
        shell.out.json(&json!({"run": run, "agrees": agrees, "runs": replays}));
        return Ok(if agrees { 0 } else { REFUSED });
    }
    for replay in &replays {
        let (tone, checkpoint) = match replay.checkpoint {
            Checkpoint::Agrees => (
                Tone::Good,
                format!(
                    "The checkpoint after {} agrees.",
                    counted(replay.checkpoint_at.unwrap_or(0) as usize, "event")
                ),
            ),
            Checkpoint::Absent => (Tone::Plain, "It has no checkpoint yet.".into()),
            Checkpoint::Unreadable => {
                (Tone::Plain, "Its checkpoint is another version's, and is not used.".into())
            }
            Checkpoint::Damaged => {
                (Tone::Bad, "Its checkpoint is not signed for this record, and is not used.".into())
            }
            Checkpoint::Differs => (
                Tone::Bad,
                "Its checkpoint says otherwise, so `status` may be wrong. The events are the record.".into(),
            ),
        };
        let rebuilt = format!(
            "{}: {}, each signed and linked, rebuild a run that is {}. ",
            replay.run,
            counted(replay.events as usize, "event"),
            words(replay.status)
        );
        shell.out.line(&[(Tone::Plain, &rebuilt), (tone, &checkpoint)]);
    }
    if let Some(path) = script {
        shell
            .out
            .next(&format!("provost run GOAL --model {}", shell_word(&format!("script:{}", path.display()))));
    }
    Ok(if agrees { 0 } else { REFUSED })
}
