//! Shows a verification's progress, and stores what its checks print.

use provost_core::{Artifact, Digest, Problem, Trial};
use provost_home::home::Home;
use provost_verify::{Stage, Watcher};

use crate::progress::Progress;

pub(crate) struct Recorder<'a> {
    pub(crate) home: &'a Home,
    pub(crate) progress: &'a dyn Fn(Progress<'_>),
}

impl Watcher for Recorder<'_> {
    fn starting(&self, stage: Stage<'_>, again: bool) {
        (self.progress)(Progress::Checking { stage, again });
    }

    fn finished(&self, trial: &Trial) {
        (self.progress)(Progress::Checked(trial));
    }

    fn keep(&self, output: &Artifact) -> Result<(), Problem> {
        Ok(self.home.journal.artifacts().store(output)?)
    }

    /// True if the output is still stored. Only in a fleet can it be removed by a home that does not see this cache.
    /// Storing it again keeps a collection from taking it before the event that names it.
    fn has(&self, output: Digest) -> bool {
        let journal = &self.home.journal;
        !journal.is_shared()
            || journal
                .artifact(output)
                .and_then(|bytes| journal.artifacts().store(&Artifact::new(bytes)))
                .is_ok()
    }
}
