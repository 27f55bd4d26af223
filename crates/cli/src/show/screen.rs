//! Writes to standard output or error. Text from a repository, model or tool stays text: no control
//! character of theirs reaches a terminal.

use std::{
    env,
    io::{self, IsTerminal, Write},
};

use anstyle::{AnsiColor, Style};
use provost::views::wording::{harmless, harmless_json};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Warning,
    Bad,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

pub(crate) struct Screen {
    is_stderr: bool,
    pub(super) is_terminal: bool,
    colours: bool,
}

impl Screen {
    pub(crate) fn stdout() -> Self {
        Self::new(false, io::stdout().is_terminal())
    }

    pub(crate) fn stderr() -> Self {
        Self::new(true, io::stderr().is_terminal())
    }

    fn new(is_stderr: bool, is_terminal: bool) -> Self {
        let refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { is_stderr, is_terminal, colours: is_terminal && !refused }
    }

    pub(crate) fn line(&self, parts: &[(Tone, &str)]) {
        self.bytes((self.styled(parts) + "\n").as_bytes());
    }

    pub(crate) fn part(&self, parts: &[(Tone, &str)]) {
        self.bytes(self.styled(parts).as_bytes());
    }

    /// Writes each line of `text` behind a faint margin, all in one write.
    pub(super) fn quote(&self, margin: &str, text: &str) {
        let margin = self.styled(&[(Tone::Faint, margin)]);
        let quoted: String = text.lines().map(|line| format!("{margin}{}\n", harmless(line))).collect();
        self.bytes(quoted.as_bytes());
    }

    pub(crate) fn next(&self, command: &str) {
        self.line(&[(Tone::Strong, "next: "), (Tone::Plain, command)]);
    }

    pub(crate) fn json(&self, value: &impl Serialize) {
        let text = serde_json::to_string(value).expect("our own types have a JSON form");
        self.bytes((harmless_json(&text) + "\n").as_bytes());
    }

    /// A reader that has gone away is no reason to stop a run, or to complain. Any other failure would
    /// leave a patch or a report cut short in a file, so it is fatal.
    pub(crate) fn bytes(&self, bytes: &[u8]) {
        if self.is_stderr {
            let _ = io::stderr().write_all(bytes);
        } else if let Err(error) = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            let _ = writeln!(io::stderr(), "error: the output could not be written: {error}");
            std::process::exit(2);
        }
    }

    fn styled(&self, parts: &[(Tone, &str)]) -> String {
        let styled = |(tone, text): &(Tone, &str)| {
            let style = if self.colours { tone.style() } else { Style::new() };
            format!("{style}{}{style:#}", harmless(text))
        };
        parts.iter().map(styled).collect()
    }
}
