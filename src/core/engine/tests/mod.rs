mod backlogs;
mod boots;
mod fleets;
mod leaks;
mod limits;
mod orders;
mod payloads;
mod restarts;
mod shared_inputs;
mod sparkplug;
mod status;

use super::rig::{Reason, Rig};

impl Rig {
    /// Checks that the latest example of what was dropped for this reason has these words.
    #[track_caller]
    fn assert_dropped(&self, reason: Reason, words: &str) {
        let (_, example) = self.dropped(reason);
        assert!(example.contains(words), "no {words:?} in {example:?}");
    }
}
