//! Reads TAP, with the subtests and YAML blocks of version 14 and of node:test.

use provost_core::CaseStatus;

use crate::{
    report::{
        MAX_DEPTH,
        findings::{Findings, Read, Refusal, Titled},
        text::push_line,
    },
    tree,
};

const INDENT: usize = 4;

struct Point<'a> {
    depth: usize,
    ok: bool,
    name: String,
    directive: Option<(&'a str, &'a str)>,
    /// The comment that tape prints ahead of a test's assertions.
    heading: &'a str,
    /// The comments just before, where node:test puts what a file printed as it failed to load.
    printed: String,
    detail: String,
    suite: bool,
}

/// The points and the plan at one depth.
#[derive(Clone, Default)]
struct Level {
    points: usize,
    plan: Option<usize>,
}

pub(crate) fn read(output: &str, found: &mut Findings) -> Read<bool> {
    if !pattern!(r"(?m)^(TAP version \d+[ \t]*$|1\.\.\d+\s*(#.*)?$|(not )?ok \d+([ \t]|$))").is_match(output)
    {
        return Ok(false);
    }
    let node = pattern!(r"(?m)^# duration_ms [\d.]+[ \t]*$|^ +duration_ms: ").is_match(output);
    found.runner(if node { "node:test" } else { "tap" });
    let points = points(output, node, found)?;

    // A subtest comes before the point that sums it up, so parents are known when read backwards.
    let mut parents: Vec<(usize, &str)> = Vec::new();
    let mut cases = Vec::new();
    for (at, point) in points.iter().enumerate().rev() {
        parents.truncate(parents.partition_point(|(depth, _)| *depth < point.depth));
        parents.push((point.depth, &point.name));
        let (status, detail) = match point.directive {
            Some((word, _)) if word.eq_ignore_ascii_case("todo") && !point.ok => {
                (CaseStatus::KnownFailure, &*point.detail)
            }
            Some((_, reason)) if point.ok => (CaseStatus::Skipped, reason),
            _ if point.ok => (CaseStatus::Passed, ""),
            _ => (CaseStatus::Failed, &*point.detail),
        };
        let has_subtests = at > 0 && points[at - 1].depth > point.depth;
        if node
            && point.depth == 0
            && !has_subtests
            && node_file(&point.name, point.ok, &point.printed, found)?
        {
            continue;
        }
        if point.suite && (status == CaseStatus::Passed || detail.contains("'subtestsFailed'")) {
            continue;
        }
        let names = std::iter::once(point.heading).chain(parents.iter().map(|(_, name)| *name));
        found.spend(names.clone().map(|name| name.len() + size_of::<String>()).sum())?;
        let titles = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        // tape's assertions are the cases of the test that its comment names.
        let site = Some(String::new()).filter(|_| !point.heading.is_empty());
        cases.push(Titled { file: String::new(), titles, site, status, detail: detail.to_owned() });
    }
    cases.reverse();
    found.titled(&cases)?;
    Ok(true)
}

fn points<'a>(output: &'a str, node: bool, found: &mut Findings) -> Read<Vec<Point<'a>>> {
    let test_line = pattern!(r"^(not )?ok(?: +(\d+))?(?: +-)?(?: (.*))?$");
    let directive = pattern!(r"(?:^|\s)#\s*([Ss][Kk][Ii][Pp]|[Tt][Oo][Dd][Oo])\S*\s*(.*)$");
    let tape = !node && pattern!(r"(?m)^# tests \d+[ \t]*\n# pass  \d+[ \t]*$").is_match(output);
    let mut points: Vec<Point> = Vec::new();
    let mut levels = vec![Level::default()];
    let (mut heading, mut printed) = ("", String::new());
    let mut yaml_indent: Option<usize> = None;
    let mut after_point = false;
    for line in output.lines().map(str::trim_ascii_end) {
        let text = line.trim_start_matches(' ');
        let indent = line.len() - text.len();
        if let (Some(open), Some(point)) = (yaml_indent, points.last_mut()) {
            if indent == open && text == "..." {
                yaml_indent = None;
            } else if indent == open && text == "type: 'suite'" {
                point.suite = true;
            } else if !point.ok && !text.starts_with("duration_ms:") && !text.contains("(node:") {
                push_line(&mut point.detail, &line[open.min(indent)..]);
            }
            continue;
        }
        let depth = indent / INDENT;
        let follows_point = std::mem::take(&mut after_point);
        if text == "---" && follows_point {
            yaml_indent = Some(indent);
        } else if let Some(comment) = text.strip_prefix('#') {
            let comment = comment.strip_prefix(' ').unwrap_or(comment);
            let failure = points.last_mut().filter(|point| follows_point && !point.ok && !node && !tape);
            if let Some(point) = failure {
                push_line(&mut point.detail, comment);
                after_point = true;
            } else if node && !comment.starts_with("Subtest: ") {
                push_line(&mut printed, comment);
            } else if indent == 0 && tape {
                heading = comment;
            }
        } else if text.starts_with("Bail out!") {
            found.cut_short(format!("the tests gave up: {text}"));
        } else if indent == 0 && text.starts_with("TAP version ") {
            close(&mut levels, 0, found);
            (levels, heading) = (vec![Level::default()], "");
        } else if !indent.is_multiple_of(INDENT) {
            continue;
        } else if let Some(plan) =
            text.strip_prefix("1..").and_then(|rest| rest.split([' ', '#']).next()?.parse().ok())
        {
            // A second plan at the top begins another stream.
            if depth == 0 && levels[0].plan.is_some() {
                close(&mut levels, 0, found);
            }
            level(&mut levels, depth, found)?.plan = Some(plan);
        } else if let Some(parts) = text.contains("ok").then(|| test_line.captures(text)).flatten() {
            if depth == 0 && parts.get(2).is_some_and(|number| number.as_str() == "1") && levels[0].points > 0
            {
                close(&mut levels, 0, found);
            }
            let level = level(&mut levels, depth, found)?;
            level.points += 1;
            let rest = parts.get(3).map_or("", |rest| rest.as_str());
            let marked = rest.contains('#').then(|| directive.captures(rest)).flatten();
            let name = &rest[..marked.as_ref().map_or(rest.len(), |marked| marked.get_match().start())];
            let name = match name.split(" # time=").next().unwrap_or(name).trim() {
                "" => level.points.to_string(),
                name => name.replace("\\#", "#").replace("\\\\", "\\"),
            };
            let directive = marked.map(|marked| marked.extract()).map(|(_, [word, reason])| (word, reason));
            let (ok, printed) = (parts.get(1).is_none(), std::mem::take(&mut printed));
            found.spend(size_of::<Point>())?;
            points.push(Point {
                depth,
                ok,
                name,
                directive,
                heading,
                printed,
                detail: String::new(),
                suite: false,
            });
            after_point = true;
        }
    }
    if yaml_indent.is_some() {
        found.cut_short("the TAP output ends inside a test's details");
    }
    if levels[0].points == 0 && levels[0].plan.is_none() {
        found.cut_short("the TAP output has no plan");
    }
    close(&mut levels, 0, found);
    Ok(points)
}

fn level<'l>(levels: &'l mut Vec<Level>, depth: usize, found: &mut Findings) -> Read<&'l mut Level> {
    if depth > MAX_DEPTH {
        return Err(Refusal::too_deep());
    }
    close(levels, depth + 1, found);
    levels.resize(depth + 1, Level::default());
    Ok(&mut levels[depth])
}

/// Ends the levels from `depth` down, each of which must have run what it planned.
fn close(levels: &mut Vec<Level>, depth: usize, found: &mut Findings) {
    for Level { points, plan } in levels.drain(depth.min(levels.len())..) {
        match plan {
            Some(plan) if plan != points => {
                found.cut_short(format!("TAP planned {plan} tests and reported {points}"))
            }
            None if points > 0 => found.cut_short("the TAP output has no plan"),
            _ => {}
        }
    }
}

/// node:test reports a file as a test when it reported no test of its own. True if `name` is such a file.
pub(crate) fn node_file(name: &str, passed: bool, error: &str, found: &mut Findings) -> Read<bool> {
    if !pattern!(r"\.[cm]?[jt]s$").is_match(name) {
        return Ok(false);
    }
    let path = found.relative(name);
    if !name.starts_with('/') && name.contains(' ') && !tree::has(found.tree, &path) {
        return Ok(false);
    }
    let size = found.file(&path).len();
    found.spend(size)?;
    if !passed {
        found
            .load_error(&path, if error.is_empty() { "the file failed outside its tests" } else { error })?;
    } else if pattern!(r"\b(test|it)\s*\(").is_match(found.file(&path)) {
        found.cut_short(format!("{path} ended without reporting its tests"));
    }
    Ok(true)
}
