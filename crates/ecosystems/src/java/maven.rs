//! Reads a session of Maven: its output, and the reports of Surefire and Failsafe.

use provost_core::CaseStatus;

use crate::report::{
    findings::{Findings, Read, qualified},
    junit_xml::{self, family},
    text::line_at,
};

pub(super) fn read(session: &str, found: &mut Findings) -> Read<bool> {
    let (output, reports) = junit_xml::attached(session);
    // Told to pass over failures, Maven only logs a crash, and the build succeeds.
    let crash = pattern!(
        r"(?m)^[\w.]*SurefireBooterForkException|^\[ERROR\].*(The forked VM terminated|There was a timeout)"
    );
    if crash.is_match(output) {
        found.cut_short("the JVM that ran the tests ended early");
    }
    for (folder, xml) in &reports {
        let module = if folder.ends_with(".xml") { found.dir.clone() } else { found.relative(folder) };
        for case in junit_xml::parse(xml, found)?.cases {
            let class = qualified(&module, &case.class);
            // These stand for a class whose set-up failed, so that none of its tests ran.
            let is_class =
                case.name.is_empty() || case.name == case.class || case.name == "initializationError";
            if is_class && case.status == CaseStatus::Failed {
                found.load_error(&class, &case.detail())?;
            } else {
                let id = if is_class { class } else { qualified(&class, &case.name) };
                found.case(&id, case.status, &case.detail(), family(&id, &case.name))?;
            }
        }
    }
    let absent = pattern!(concat!(
        r"(?m)^\[(ERROR|FATAL)\].*(in offline mode|ArtifactsNotFound|invalid target release|release version \d+ not supported)",
        r"|^\[ERROR\] No compiler is provided|JAVA_HOME environment variable is not defined|^\S*Exception.*UnknownHostException",
    ));
    if let Some(said) = absent.find(output) {
        found.unavailable(line_at(output, said.start()));
    }
    let failed_goal = pattern!(r"(?m)^\[ERROR\] Failed to execute goal (\S+ )?.*?on project (\S+): ");
    let mut is_explained = !reports.is_empty();
    for failure in failed_goal.captures_iter(output) {
        let goal = failure.get(1).map_or("", |goal| goal.as_str());
        let rest = &output[failure.get(0).map_or(0, |whole| whole.start())..];
        let said = rest.split("-> [Help").next().unwrap_or(rest);
        if !(pattern!("surefire|failsafe").is_match(goal) && pattern!("test failures").is_match(said)) {
            found.load_error(&failure[2], said)?;
        }
        is_explained = true;
    }
    Ok(is_explained)
}
