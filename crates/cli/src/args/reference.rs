//! Makes `docs/reference.md` from the commands' own definitions and the task file's schema.

use std::{collections::BTreeMap, env, fmt::Write, fs};

use clap::{Arg, Command};
use provost::settings::task_schema;
use serde_json::Value;

use super::Cli;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference.md");
const OPENING: &str = "# Reference

Every command, flag and key. [Working with runs](runs.md#use-provost-from-a-script) has the statuses, exit codes and JSON. Every command takes `--json` and `-v`.
This page is generated: `UPDATE_REFERENCE=1 cargo test reference_is_current` writes it.
";
const FLAGS_HEAD: &str = "\n| | |\n| --- | --- |\n";

#[test]
fn the_reference_is_current() {
    let (mut provost, mut page, mut groups) =
        (Cli::described(), format!("{OPENING}\n## Commands\n"), BTreeMap::new());
    provost.build();
    provost.get_subcommands().for_each(|command| describe(command, "provost", &mut page, &mut groups));
    page += "\n## Shared flags\n";
    for (heading, rows) in groups {
        write!(page, "\n### {heading} flags\n{FLAGS_HEAD}{}", rows.concat()).unwrap();
    }
    page +=
        "\n## Task file\n\n[Settings](settings.md) says where else these may stand, and who may set them.\n";
    page += "\n| Key | Takes | |\n| --- | --- | --- |\n";
    keys(&task_schema(), "", &mut page);

    if env::var_os("UPDATE_REFERENCE").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap() == page,
        "docs/reference.md is out of date; its opening says what to run"
    );
}

/// A flag under a heading is described once, in `groups`.
fn describe(command: &Command, parent: &str, page: &mut String, groups: &mut BTreeMap<String, Vec<String>>) {
    if command.get_name() == "help" || command.is_hide_set() {
        return;
    }
    let (name, mut own, mut shared) = (format!("{parent} {}", command.get_name()), String::new(), Vec::new());
    for arg in command
        .get_arguments()
        .filter(|arg| !arg.is_hide_set() && !["help", "json", "verbose"].contains(&arg.get_id().as_str()))
    {
        let Some(heading) = arg.get_help_heading() else {
            own += &row(arg);
            continue;
        };
        let rows = groups.entry(heading.into()).or_default();
        rows.extend(Some(row(arg)).filter(|row| !rows.contains(row)));
        let link = format!("[{heading}](#{}-flags)", heading.to_lowercase());
        shared.extend(Some(link).filter(|link| !shared.contains(link)));
    }
    write!(page, "\n### {name}\n\n{}.", command.get_about().unwrap_or_default()).unwrap();
    *page +=
        &if shared.is_empty() { "\n".into() } else { format!(" Shared flags: {}.\n", shared.join(", ")) };
    page.extend((!own.is_empty()).then(|| format!("{FLAGS_HEAD}{own}")));
    command.get_subcommands().for_each(|inner| describe(inner, &name, page, groups));
}

fn row(arg: &Arg) -> String {
    let mut meaning = arg.get_help().unwrap_or_default().to_string();
    if arg.get_action().takes_values() {
        let values: Vec<_> =
            arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        meaning.extend((!values.is_empty()).then(|| format!(" [one of: {}]", values.join(", "))));
        meaning
            .extend(arg.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    format!("| `{}` | {} |\n", cell(&arg.to_string()), cell(meaning.trim()))
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}

fn keys(table: &Value, prefix: &str, page: &mut String) {
    let forms = table["oneOf"].as_array().into_iter().flatten().chain([table]);
    let mut members: Vec<_> = forms
        .flat_map(|form| {
            let members = form["properties"].as_object().into_iter().flatten();
            members.map(|(name, member)| {
                (name, member, member.get("description").unwrap_or(&form["description"]))
            })
        })
        .collect();
    members.sort_by_key(|(name, ..)| *name);
    for (name, member, meaning) in members {
        let meaning = meaning.as_str().unwrap_or_default().trim_end_matches('.');

        writeln!(page, "| `{prefix}{name}` | {} | {} |", takes(member), cell(meaning)).unwrap();
        let (inner, brackets) = member.get("items").map_or((member, ""), |items| (items, "[]"));
        keys(inner, &format!("{prefix}{name}{brackets}."), page);
    }
}

fn takes(shape: &Value) -> String {
    let either = |all: &Vec<Value>, name: &dyn Fn(&Value) -> String| {
        let mut names: Vec<_> = all.iter().map(name).collect();
        names.dedup();
        names.join(" or ")
    };
    let plain = |kind: &Value| kind.as_str().unwrap_or("any").replace("object", "table");
    if let Some(value) = shape.get("const") {
        return format!("`{value}`");
    }
    match (&shape["enum"], shape.get("oneOf").unwrap_or(&shape["anyOf"]), &shape["type"]) {
        (Value::Array(values), ..) => either(values, &|value| format!("`{value}`")),
        (_, Value::Array(shapes), _) => either(shapes, &|one| takes(one)),
        (.., Value::Array(kinds)) => either(kinds, &plain),
        (.., kind) if kind == "array" => {
            format!("list of {}", takes(&shape["items"]))
        }
        (.., kind) => plain(kind),
    }
}
