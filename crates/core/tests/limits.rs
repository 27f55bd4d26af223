//! Holds the manual's table of limits to the constants that it names.

use std::{fs, path::Path};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// In bytes and milliseconds. Any other unit counts as one.
const UNITS: [(&str, u64); 6] =
    [("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30), ("s", 1000), ("min", 60_000), ("h", 3_600_000)];

fn sources(folder: &Path) -> String {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .map(|path| if path.is_dir() { sources(&path) } else { fs::read_to_string(path).unwrap_or_default() })
        .collect()
}

/// Of a definition such as `8 << 20` or `Duration::from_secs(5 * 60)`.
fn value(name: &str, definition: &str) -> Option<u64> {
    let in_seconds = definition.strip_prefix("Duration::from_secs(").map(|rest| rest.trim_end_matches(')'));
    let sum = in_seconds.unwrap_or(definition);
    let (factors, shift) = sum.split_once(" << ").unwrap_or((sum, "0"));
    let product: Option<u64> =
        factors.split(" * ").map(|factor| factor.replace('_', "").parse::<u64>().ok()).product();
    let scale = if in_seconds.is_some() || name.ends_with("_SECONDS") { 1000 } else { 1 };
    Some((product? << shift.parse::<u32>().ok()?) * scale)
}

#[test]
fn every_limit_in_the_manual_is_the_value_of_its_constant() {
    let manual = fs::read_to_string(format!("{ROOT}/docs/settings.md")).unwrap();
    let rows: Vec<_> = manual.lines().filter(|line| line.ends_with("` |")).collect();
    assert!(rows.len() > 50, "the table has changed its shape");
    for row in rows {
        let [.., limit, _, constant, _] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (number, unit) = limit.split_once(' ').unwrap_or((limit, ""));
        let unit = UNITS.iter().find(|(name, _)| *name == unit).map_or(1, |(_, size)| *size);
        let stated = number.replace(',', "").parse::<u64>().expect(row) * unit;
        let (package, name) = constant.trim_matches('`').split_once("::").expect(row);
        let code = sources(Path::new(&format!("{ROOT}/crates/{package}/src")));
        let lead_in = format!("const {name}: ");
        let defined: Vec<_> = (code.split(&lead_in).skip(1))
            .filter_map(|rest| value(name, rest.split_once(';')?.0.split_once(" = ")?.1))
            .collect();
        assert!(defined.contains(&stated), "{row} but the code has {defined:?}");
    }
}
