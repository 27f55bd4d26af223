//! One page, worked as a person would work it: by the mouse or by keys, and never by script.

use std::{
    thread,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use provost_core::{Artifact, Visit};
use serde_json::{Value, json};

use crate::devtools::Devtools;

const QUERIES: &str = include_str!("queries.js");
const USUAL_WIDTH: u32 = 1280;
const HEIGHT: u32 = 800;
/// Below this a screen is a phone's, which lays a page out by its viewport tag.
const PHONE_WIDTH: u32 = 600;
/// How long a page has to come to what is expected of it.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(30);
/// How long after it has gone some text must still be absent.
const SETTLING: Duration = Duration::from_secs(1);
const MAX_TABS: usize = 200;
const MAX_OPTIONS: usize = 1_000;

pub(crate) struct Page<'a> {
    devtools: &'a mut Devtools,
    visit: &'a Visit,
    profile: Value,
    session: String,
    frame: Value,
}

impl<'a> Page<'a> {
    pub(crate) fn open(devtools: &'a mut Devtools, visit: &'a Visit) -> Result<Self, String> {
        let profile =
            devtools.call(None, "Target.createBrowserContext", json!({}))?["browserContextId"].take();
        let frame = devtools.call(
            None,
            "Target.createTarget",
            json!({"url": "about:blank", "browserContextId": profile}),
        )?["targetId"]
            .take();
        let attached =
            devtools.call(None, "Target.attachToTarget", json!({"targetId": frame, "flatten": true}))?;
        let mut page = Self {
            session: attached["sessionId"].as_str().unwrap_or_default().into(),
            devtools,
            visit,
            profile,
            frame,
        };
        let width = visit.width.unwrap_or(USUAL_WIDTH);
        let screen =
            json!({"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": width < PHONE_WIDTH});
        page.call("Page.enable", json!({}))?;
        page.call("Emulation.setDeviceMetricsOverride", screen)?;
        page.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}))?;
        Ok(page)
    }

    pub(crate) fn close(self) {
        let _ = self.devtools.call(
            None,
            "Target.disposeBrowserContext",
            json!({"browserContextId": self.profile}),
        );
    }

    pub(crate) fn go(&mut self, url: &str) -> Result<(), String> {
        match self.call("Page.navigate", json!({"url": url}))?["errorText"].as_str() {
            Some(why) => Err(format!("{url} did not load: {why}")),
            None => match self.eventually("loaded", Value::Null)?.as_u64() {
                Some(status @ 400..) => Err(format!("{url} answered {status}")),
                _ => Ok(()),
            },
        }
    }

    pub(crate) fn fits(&mut self) -> Result<(), String> {
        self.eventually("fits", self.visit.width.unwrap_or(USUAL_WIDTH).into()).map(drop)
    }

    pub(crate) fn sees(&mut self, text: &str) -> Result<(), String> {
        self.eventually("see", text.into()).map(drop)
    }

    /// An error often comes a moment after the step that caused it.
    pub(crate) fn misses(&mut self, text: &str) -> Result<(), String> {
        self.eventually("miss", text.into())?;
        thread::sleep(SETTLING);
        self.eventually("loaded", Value::Null)?;
        self.ask("miss", text.into()).map(drop)
    }

    pub(crate) fn is_invalid(&mut self, target: &str) -> Result<(), String> {
        self.eventually("invalid", target.into()).map(drop)
    }

    pub(crate) fn fill(&mut self, target: &str, text: &str) -> Result<(), String> {
        match self.eventually("usable", target.into())?.as_str() {
            Some("text") => {}
            Some("select") => return self.choose(target, text),
            Some("date") => return self.type_date(target, text),
            _ => return Err(format!("{target:?} is read-only, or is not for text, a date or a choice")),
        }
        if self.visit.keyboard {
            self.tab_to(target)?
        } else {
            self.point_at(target)?
        }
        // What the control holds is typed over.
        self.call(
            "Input.dispatchKeyEvent",
            json!({"type": "rawKeyDown", "key": "a", "modifiers": 2, "commands": ["selectAll"]}),
        )?;
        self.press("Backspace", 8, "")?;
        text.chars().map(String::from).try_for_each(|letter| self.press(&letter, 0, &letter))
    }

    /// Chooses an option, always with the keyboard, since an open list is no part of the page.
    fn choose(&mut self, target: &str, option: &str) -> Result<(), String> {
        self.tab_to(target)?;
        for _ in 0..MAX_OPTIONS {
            match self.eventually("distance", json!([target, option]))?.as_i64() {
                Some(1..) => self.press("ArrowDown", 40, "")?,
                Some(..=-1) => self.press("ArrowUp", 38, "")?,
                _ => return Ok(()),
            }
        }
        Err(format!("{option:?} cannot be chosen in {target:?}"))
    }

    fn type_date(&mut self, target: &str, date: &str) -> Result<(), String> {
        self.tab_to(target)?;
        // The browser's language puts the year last.
        let (year, rest) = date.split_once('-').unwrap_or_default();
        rest.chars()
            .chain(year.chars())
            .filter(char::is_ascii_digit)
            .map(String::from)
            .try_for_each(|digit| self.press(&digit, 0, &digit))?;
        let held = self.ask("value", target.into())?;
        if held == date {
            Ok(())
        } else {
            Err(format!("{target:?} holds {held}; write a date as 2024-03-05"))
        }
    }

    pub(crate) fn click(&mut self, target: &str) -> Result<(), String> {
        self.eventually("usable", target.into())?;
        if !self.visit.keyboard {
            return self.point_at(target);
        }
        self.tab_to(target)?;
        if self.ask("toggles", target.into())? == true {
            self.press(" ", 32, " ")
        } else {
            self.press("Enter", 13, "\r")
        }
    }

    pub(crate) fn screenshot(&mut self) -> Option<Artifact> {
        let taken = self.call("Page.captureScreenshot", json!({"format": "png"})).ok()?;
        BASE64_STANDARD.decode(taken["data"].as_str()?).ok().map(Artifact::new)
    }

    fn point_at(&mut self, target: &str) -> Result<(), String> {
        let place = self.eventually("centre", target.into())?;
        ["mousePressed", "mouseReleased"].iter().try_for_each(|kind| {
            let event =
                json!({"type": kind, "x": place["x"], "y": place["y"], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event).map(drop)
        })
    }

    fn tab_to(&mut self, target: &str) -> Result<(), String> {
        let unfocused = self.eventually("looks", target.into())?;
        let had_focus = self.ask("focused", target.into())? == true;
        for _ in 0..MAX_TABS {
            if self.ask("focused", target.into())? == true {
                let shows_it =
                    had_focus || !self.visit.keyboard || self.ask("looks", target.into())? != unfocused;
                return if shows_it {
                    Ok(())
                } else {
                    Err(format!("{target:?} does not show that it has the focus"))
                };
            }
            self.press("Tab", 9, "")?;
        }
        Err(format!("{target:?} cannot be reached with Tab"))
    }

    fn press(&mut self, key: &str, code: u32, text: &str) -> Result<(), String> {
        let down = if text.is_empty() { "rawKeyDown" } else { "keyDown" };
        self.call(
            "Input.dispatchKeyEvent",
            json!({"type": down, "key": key, "windowsVirtualKeyCode": code, "text": text}),
        )?;
        self.call(
            "Input.dispatchKeyEvent",
            json!({"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}),
        )
        .map(drop)
    }

    /// Asks until the query has no complaint, since the page may still be loading or changing.
    fn eventually(&mut self, query: &str, argument: Value) -> Result<Value, String> {
        let since = Instant::now();
        loop {
            match self.ask(query, argument.clone()) {
                Err(_) if since.elapsed() < PATIENCE => thread::sleep(POLL),
                answer => return answer,
            }
        }
    }

    /// In a world of its own, where the page's scripts cannot change what the query sees.
    fn ask(&mut self, query: &str, argument: Value) -> Result<Value, String> {
        let world =
            self.call("Page.createIsolatedWorld", json!({"frameId": self.frame, "worldName": "provost"}))?;
        let expression = format!("{{\n{QUERIES}\nqueries.{query}({argument});\n}}");
        let params = json!({"expression": expression, "contextId": world["executionContextId"], "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", params)?;
        match answer["exceptionDetails"]["exception"]["description"].as_str() {
            Some(thrown) => {
                Err(thrown.lines().next().unwrap_or_default().trim_start_matches("Error: ").into())
            }
            None => Ok(answer["result"]["value"].take()),
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.devtools.call(Some(&self.session), method, params)
    }
}
