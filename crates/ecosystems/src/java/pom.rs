//! Moves the runner's settings between two versions of a pom.

use super::xml::Element;
use crate::edit::{self, Edit};

/// `None` if the versions agree on those settings, or if one cannot be parsed.
pub(super) fn graft(code: &str, tests: &str) -> Option<String> {
    let mut edits = Vec::new();
    merge(&Element::parse(code)?, Some(&Element::parse(tests)?), &mut edits);
    edit::apply(code, edits)
}

fn is_setting(parent: &Element<'_>, element: &Element<'_>) -> bool {
    match (parent.name.as_str(), element.name.as_str()) {
        ("plugins", _) => {
            matches!(element.value("artifactId"), "maven-surefire-plugin" | "maven-failsafe-plugin")
        }
        ("properties", name) => pattern!(concat!(
            r"^(skip(Tests|ITs)|(it\.)?test|groups|excludedGroups|argLine|enableAssertions",
            r"|(maven\.test|surefire|failsafe)\..*)$"
        ))
        .is_match(name),
        (_, name) => {
            matches!(name, "testSourceDirectory" | "testResources" | "testExcludes" | "testIncludes")
        }
    }
}

/// What sets an element apart from its siblings.
fn key<'a>(element: &'a Element<'_>) -> [&'a str; 3] {
    [&element.name, element.value("id"), element.value("artifactId")]
}

fn settings<'a>(parent: &Element<'a>) -> Vec<&'a str> {
    parent.children.iter().filter(|child| is_setting(parent, child)).map(Element::whole).collect()
}

fn merge(ours: &Element<'_>, theirs: Option<&Element<'_>>, edits: &mut Vec<Edit>) {
    let squeezed = |settings: &[&str]| settings.concat().split_whitespace().collect::<String>();
    let wanted = theirs.map(settings).unwrap_or_default();
    let differs = squeezed(&settings(ours)) != squeezed(&wanted);
    let mut added = if differs { wanted.concat() } else { String::new() };
    for child in &ours.children {
        if !is_setting(ours, child) {
            merge(
                child,
                theirs.and_then(|it| it.children.iter().find(|twin| key(twin) == key(child))),
                edits,
            );
        } else if differs {
            edits.push(Edit { range: child.range.clone(), text: String::new() });
        }
    }
    if let Some(theirs) = theirs {
        let is_lost = |child: &&Element<'_>| {
            !is_setting(theirs, child) && ours.children.iter().all(|it| key(it) != key(child))
        };
        added.extend(theirs.children.iter().filter(is_lost).map(only_settings));
    }
    match &ours.inside {
        _ if added.is_empty() => {}
        Some(inside) => edits.push(Edit { range: inside.end..inside.end, text: added }),
        None => {
            edits.push(Edit { range: ours.range.clone(), text: format!("<{0}>{added}</{0}>", ours.name) })
        }
    }
}

/// A section with nothing but its settings. A setting must not conjure up the profile or plugin that it belongs to.
fn only_settings(section: &Element<'_>) -> String {
    if key(section)[1..] != ["", ""] {
        return String::new();
    }
    let part = |child: &Element<'_>| {
        if is_setting(section, child) { child.whole().into() } else { only_settings(child) }
    };
    let inside: String = section.children.iter().map(part).collect();
    if inside.is_empty() { inside } else { format!("<{0}>{inside}</{0}>", section.name) }
}
