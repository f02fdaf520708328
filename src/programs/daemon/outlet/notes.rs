//! The small notes by which a later run knows what this one has left on the broker.

use std::collections::HashMap;

/// The ids that were announced to Home Assistant, one a line. Losing it only leaves a dead device there.
pub(super) const DEVICES: &str = "devices";
/// A JSON object. Its keys are the topics on which the broker may hold something, and each value is the alarm that is up there, if any.
pub(super) const RETAINED: &str = "retained";

#[derive(Default)]
pub struct Notes {
    texts: HashMap<&'static str, String>,
    /// What waits to be stored.
    pub unsaved: Vec<(&'static str, String)>,
}

impl Notes {
    pub const NAMES: [&'static str; 2] = [DEVICES, RETAINED];

    /// With a text for each of the `NAMES`.
    pub fn new(texts: impl IntoIterator<Item = String>) -> Self {
        Self {
            texts: Self::NAMES.into_iter().zip(texts).collect(),
            unsaved: Vec::new(),
        }
    }

    pub(super) fn get(&self, name: &str) -> &str {
        self.texts.get(name).map_or("", String::as_str)
    }

    /// Has them stored once more.
    #[cfg(feature = "cluster")]
    pub fn renew(&mut self) {
        self.unsaved.extend(self.texts.clone());
    }

    pub(super) fn put(&mut self, name: &'static str, text: String) {
        self.texts.insert(name, text.clone());
        self.unsaved.push((name, text));
    }
}
