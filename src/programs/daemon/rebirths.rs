//! Asks Sparkplug nodes for their births, but none of them often.

use std::collections::HashMap;

use angd_core::decode::sparkplug;
use angd_core::engine::{Notice, NoticeKind};
use angd_core::fault::printable;
use angd_core::time::{MINUTE, Micros, SECOND};

use crate::daemon::health_state::system_clock;
use crate::mqtt::Publish;

const APART: Micros = 5 * MINUTE;
/// The most nodes that are asked within that time.
const MAX_NODES: usize = 10_000;

#[derive(Default)]
pub struct Rebirths {
    /// The uptime at which each topic was last written.
    asked: HashMap<String, Micros>,
    /// The uptime at which old ones were last removed. After a reconnect all nodes may be asked at once.
    swept: Micros,
}

impl Rebirths {
    pub fn command(&mut self, notice: &Notice, uptime: Micros) -> Option<Publish> {
        let NoticeKind::WantsBirth(topic) = &notice.kind else {
            return None;
        };
        if self
            .asked
            .get(topic)
            .is_some_and(|asked| uptime - asked < APART)
        {
            return None;
        }
        if uptime - self.swept >= SECOND {
            self.asked.retain(|_, asked| uptime - *asked < APART);
            self.swept = uptime;
        }
        (self.asked.len() < MAX_NODES).then(|| {
            self.asked.insert(topic.clone(), uptime);
            tracing::info!("asking for a rebirth on {}", printable(topic, 200));
            Publish::at_most_once(topic, sparkplug::rebirth(system_clock()))
        })
    }
}
