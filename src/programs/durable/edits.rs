//! Tells the log what an edit of the config has done to each model's state.

use std::collections::HashSet;

use angd_core::config::Settings;
use tracing::{info, warn};

use super::checkpoint::group_of;
use super::unused::term;
use crate::store::CheckpointGroup;

/// `loaded` has the groups that had state, and `unused` those that nothing uses from now on.
pub fn announce(
    before: &Settings,
    now: &Settings,
    loaded: &HashSet<CheckpointGroup>,
    unused: &[CheckpointGroup],
) {
    let term = term();
    let earlier = || before.models.iter().filter(|old| !old.task.is_watch());
    for old in earlier() {
        let name = &old.name;
        let mut models = now.models.iter();
        match models.find(|model| model.name == *name && !model.task.is_watch()) {
            None => info!("model \"{name}\" has left the config; its state is kept {term}"),
            Some(new) if new.meaning == old.meaning && new.learns_like(old) => {}
            Some(new) if new.meaning == old.meaning => info!(
                "model \"{name}\" has new settings; it keeps its history, and retrains from it"
            ),
            Some(new) if loaded.contains(&group_of(new)) => info!(
                "model \"{name}\" is back to what it predicted earlier, and goes on from that \
                 state; the one that it leaves is kept {term}"
            ),
            Some(_) => warn!(
                "model \"{name}\" predicts something else now, and starts afresh; its old state \
                 comes back if the edit is undone, and is kept {term}"
            ),
        }
    }
    let told = Vec::from_iter(earlier().map(|old| group_of(old)));
    for CheckpointGroup { model, meaning } in unused.iter().filter(|group| !told.contains(group)) {
        info!("no model uses the state {model}/{meaning}; it is kept {term}");
    }
}
