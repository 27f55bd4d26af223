//! All that a new run starts from.

use provost_config::Settings;
use provost_core::{Artifact, Origin};

pub(crate) struct Draft {
    pub(crate) settings: Settings,
    pub(crate) origin: Box<Origin>,
    pub(crate) title: String,
    pub(crate) artifacts: Vec<Artifact>,
    /// A child's first message.
    pub(crate) briefing: Option<Artifact>,
}

pub(crate) fn title(settings: &Settings) -> String {
    format!("{:.200}", settings.goal().lines().next().unwrap_or_default())
}
