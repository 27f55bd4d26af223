//! Starts Chromium in the sandbox, and makes a scenario's visits.

use std::time::Instant;

use provost_core::{Ending, Gesture, Scenario, Visit};
use provost_sandbox::{Command, Error, Sandbox};
use serde_json::json;

use crate::{Played, devtools::Devtools, page::Page};

/// The sandbox is Chromium's sandbox too, and has no network for it to call home on. Debian's launcher is
/// passed over, since it reads settings from the host.
const LAUNCH: &str = "for name in \"$CHROMIUM\" /usr/lib/chromium/chromium chromium chromium-browser google-chrome; do \
    program=$(command -v \"$name\") && exec \"$program\" --headless --remote-debugging-pipe --no-sandbox --no-zygote --disable-gpu \
    --disable-dev-shm-usage --lang=en-US --no-first-run --no-proxy-server --disable-background-networking --disable-component-update \
    --disable-sync --disable-crash-reporter --user-data-dir=\"$(mktemp -d)\" about:blank 3<&0 4>&1 </dev/null >&2; \
    done; echo 'Chromium is not installed' >&2";

pub(crate) fn visit_all(
    sandbox: &mut Sandbox,
    scenario: &Scenario,
    deadline: Instant,
    played: &mut Played,
) -> Result<(), Error> {
    if scenario.visits.is_empty() {
        return Ok(());
    }
    let mut devtools = Devtools::new(sandbox.attach(Command::program(["bash", "-c", LAUNCH]))?, deadline);
    match devtools.call(None, "Browser.getVersion", json!({})) {
        Ok(version) => played.log += &format!("{}\n", version["product"].as_str().unwrap_or_default()),
        Err(why) => {
            let hint =
                "install Chromium, or name it in CHROMIUM under [sandbox] env and its folder under `read`";
            played.run.ending =
                Ending::Unavailable(format!("{why}: {}; {hint}", sandbox.attached_stderr().trim()));
            return Ok(());
        }
    }
    for visit in &scenario.visits {
        let outcome = Page::open(&mut devtools, visit).and_then(|mut page| {
            let outcome = page
                .go(&format!("{}{}", scenario.url, visit.path))
                .and_then(|()| perform(&mut page, visit, played));
            played
                .screenshots
                .extend(page.screenshot().map(|image| (format!("{}, at its end", visit.name), image)));
            page.close();
            outcome
        });
        played.record(&visit.name, outcome);
    }
    // It ends with the sandbox in any case.
    let _ = devtools.call(None, "Browser.close", json!({}));
    Ok(())
}

fn perform(page: &mut Page<'_>, visit: &Visit, played: &mut Played) -> Result<(), String> {
    played
        .screenshots
        .extend(page.screenshot().map(|image| (format!("{}, as it opened", visit.name), image)));
    page.fits()?;
    for (index, gesture) in visit.steps.iter().enumerate() {
        let done = match gesture {
            Gesture::Fill(target, text) => page.fill(target, text),
            Gesture::Click(target) => page.click(target),
            Gesture::See(text) => page.sees(text),
            Gesture::Miss(text) => page.misses(text),
            Gesture::Invalid(target) => page.is_invalid(target),
        };
        done.map_err(|why| format!("step {}: {why}", index + 1))?;
    }
    page.fits()
}
