//! Reads a session of PHPUnit: its output, and its JUnit report.

use provost_core::CaseStatus;

use crate::report::{
    findings::{Findings, Read, qualified},
    junit_xml,
    text::line_at,
};

pub(super) fn read(session: &str, found: &mut Findings) -> Read<bool> {
    let (output, reports) = junit_xml::attached(session);
    let Some((_, xml)) = reports.first().filter(|(_, xml)| !xml.trim().is_empty()) else {
        return without_report(output, !reports.is_empty(), found);
    };
    for case in junit_xml::parse(xml, found)?.cases {
        let class = qualified(&found.dir, &case.class);
        // PHPUnit 9 makes up a test of this name for a class or a data provider that it cannot use.
        if matches!(case.name.as_str(), "Error" | "Warning") {
            if case.status == CaseStatus::Failed {
                found.load_error(case.suites.last().unwrap_or(&class), &case.detail())?;
            }
            continue;
        }
        let id = qualified(&class, &case.name);
        found.case(
            &id,
            case.status,
            &case.detail(),
            id.split_once(" with data set ").map(|(test, _)| test),
        )?;
    }
    Ok(true)
}

/// PHPUnit opens its report when the tests begin, and fills it when they end.
fn without_report(output: &str, has_begun: bool, found: &mut Findings) -> Read<bool> {
    let absent = pattern!(
        r"Could not open input file|PHPUnit requires |vendor/autoload\.php|Composer detected issues"
    );
    let unloaded = pattern!(
        r"(?m)^(PHP )?(Parse|Fatal) error|^An error occurred inside PHPUnit|^Error in bootstrap|^Cannot open file"
    );
    if let Some(said) = absent.find(output).filter(|_| !has_begun && !output.contains("Stack trace")) {
        found.unavailable(line_at(output, said.start()));
    } else if !has_begun && unloaded.is_match(output) {
        found.load_error("phpunit", output)?;
    } else {
        found.cut_short("PHPUnit ended before it wrote its report");
    }
    Ok(true)
}
