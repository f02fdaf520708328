//! Notices another daemon with the same prefix.
//!
//! Each says its client id on `PREFIX/daemon` when it has connected. One that hears another's answers, and
//! both then go on for as long as they hear each other.

use std::time::Duration;

use angd_core::fault::printable;
use tokio::time::Instant;

use super::Publish;

const REPEAT: Duration = Duration::from_secs(5);

/// How far the subscription to that topic is. Some brokers end a connection that asks for what it may not.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Asking {
    #[default]
    NotYet,
    Awaited,
    Done,
    /// A connection ended over it, so it is left alone.
    Forbidden,
}

pub struct OtherDaemons {
    pub topic: String,
    own: String,
    /// The latest that was heard, and when.
    heard: Option<(String, Instant)>,
    spoke: Instant,
}

impl OtherDaemons {
    pub fn new(prefix: &str, client_id: &str) -> Self {
        Self {
            topic: format!("{prefix}/daemon"),
            own: client_id.to_owned(),
            heard: None,
            spoke: Instant::now(),
        }
    }

    pub fn call(&mut self) -> Publish {
        self.spoke = Instant::now();
        Publish::at_most_once(&self.topic, self.own.clone())
    }

    /// Returns the sender's id if that is the first other daemon, which is then to be answered.
    pub fn hear(&mut self, payload: &[u8]) -> Option<String> {
        let id = Some(String::from_utf8_lossy(payload))
            .filter(|id| *id != self.own && !id.is_empty())?;
        let id = printable(&id, 100);
        let earlier = self.heard.replace((id.clone(), Instant::now()));
        earlier.is_none().then_some(id)
    }

    pub fn is_call_due(&self) -> bool {
        self.heard.is_some() && self.spoke.elapsed() >= REPEAT
    }

    /// Whether the other daemon has just been found gone, by one that looks at this `interval`.
    pub fn has_left(&mut self, interval: Duration) -> bool {
        self.heard
            .take_if(|(_, when)| when.elapsed() > 3 * (REPEAT + interval))
            .is_some()
    }
}
