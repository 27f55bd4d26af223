//! An operator's rule, and the order in which rules that match are heard.

use cedar_policy::PolicySet;
use provost_core::Decision;

/// The first rank with a matching rule decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Forbid,
    AlwaysAsk,
    Ask,
    Exception,
    DefaultAsk,
    DefaultAllow,
}

impl Rank {
    pub(crate) fn decision(self) -> Decision {
        match self {
            Self::Forbid => Decision::Deny,
            Self::AlwaysAsk | Self::Ask | Self::DefaultAsk => Decision::Ask,
            Self::Exception | Self::DefaultAllow => Decision::Allow,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub id: Option<String>,
    /// `FILE:LINE`
    pub place: String,
    pub rank: Rank,
    pub expires: Option<jiff::Timestamp>,
    /// The tools and actions that the rule names.
    pub names: Vec<String>,
    /// This rule alone.
    pub cedar: PolicySet,
}

impl Rule {
    pub(crate) fn name(&self) -> &str {
        self.id.as_deref().unwrap_or(&self.place)
    }

    /// When the rule expired, if it has.
    pub(crate) fn expired(&self, now_ms: u64) -> Option<jiff::Timestamp> {
        self.expires.filter(|at| i128::from(at.as_millisecond()) <= i128::from(now_ms))
    }
}
