//! Writes Poetry's dependencies as the requirements that pip takes.

use serde_json::Value;

use crate::tree::{entries, strings};

/// The requirements in one of Poetry's tables, less the optional and the local ones.
pub(super) fn requirements(table: &Value) -> Vec<String> {
    let named = entries(table).filter(|(name, _)| *name != "python");
    let each = named.flat_map(|(name, wanted)| {
        let choices = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
        choices.iter().filter_map(move |choice| requirement(name, choice))
    });
    each.collect()
}

fn requirement(name: &str, wanted: &Value) -> Option<String> {
    if wanted["optional"] == true || wanted["path"].is_string() {
        return None;
    }
    let extras = Vec::from_iter(strings(&wanted["extras"])).join(",");
    let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };
    let revision = ["rev", "tag", "branch"].iter().find_map(|key| wanted[key].as_str());
    let source = match (wanted["git"].as_str(), wanted["url"].as_str()) {
        (Some(git), _) => format!(" @ git+{git}{}", revision.map(|it| format!("@{it}")).unwrap_or_default()),
        (None, Some(url)) => format!(" @ {url}"),
        (None, None) => {
            let range = wanted.as_str().or(wanted["version"].as_str()).unwrap_or_default();
            Vec::from_iter(clauses(range).iter().map(|(sign, version)| format!("{sign}{version}"))).join(",")
        }
    };
    let pythons = clauses(wanted["python"].as_str().unwrap_or_default());
    let markers: Vec<String> =
        (pythons.iter().map(|(sign, version)| format!("python_version {sign} '{version}'")))
            .chain(wanted["platform"].as_str().map(|platform| format!("sys_platform == '{platform}'")))
            .chain(wanted["markers"].as_str().map(|markers| format!("({markers})")))
            .collect();
    let condition = if markers.is_empty() { String::new() } else { format!(" ; {}", markers.join(" and ")) };
    Some(format!("{name}{extras}{source}{condition}"))
}

/// The comparisons that a range stands for. Pip has no way to write alternatives, so those give none.
fn clauses(range: &str) -> Vec<(&str, String)> {
    let parts = pattern!(r"(\^|~=|~|[<>!=]=|[<>=])?\s*(\d[\w.*+!-]*)")
        .captures_iter(range)
        .filter(|_| !range.contains('|'));
    let each = parts.flat_map(|part| {
        let (sign, version) = (part.get(1).map_or("", |sign| sign.as_str()), part[2].to_owned());
        let numbers: Vec<u64> = version.split('.').map_while(|number| number.parse().ok()).collect();
        let last = numbers.len().saturating_sub(1);
        let fixed = match sign {
            "^" => numbers.iter().position(|number| *number > 0).unwrap_or(last),
            "~" => last.min(1),
            "" | "=" => return vec![("==", version)],
            _ => return vec![(sign, version)],
        };
        let next = numbers
            .iter()
            .enumerate()
            .take(fixed + 1)
            .map(|(at, it)| (it + u64::from(at == fixed)).to_string());
        let below = Vec::from_iter(next).join(".");
        [(">=", version)].into_iter().chain((!below.is_empty()).then_some(("<", below))).collect()
    });
    each.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranges_extras_and_conditions_are_written_as_pip_takes_them() {
        let table = "a = '^1.2.3'\nb = '^0.2'\nc = '~1.2'\nd = '*'\ne = '1.0'\npython = '^3.9'\n\
                     f = { version = '>=1, <3', extras = ['x'], python = '<3.11' }\ng = { version = '1', optional = true }";
        assert_eq!(
            super::requirements(&toml::from_str(table).unwrap()),
            [
                "a>=1.2.3,<2",
                "b>=0.2,<0.3",
                "c>=1.2,<1.3",
                "d",
                "e==1.0",
                "f[x]>=1,<3 ; python_version < '3.11'"
            ]
        );
    }
}
