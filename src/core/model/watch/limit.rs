//! A source against its fixed limits.

use super::tuning::{WITHIN_LIMIT, WORSE_FACTOR};
use crate::config::WatchRule;
use crate::time::Micros;

/// A time past a limit.
#[derive(Clone, Copy, Debug)]
pub struct Breach {
    pub limit: f64,
    pub is_high: bool,
    /// The times of its first reading past the limit and of its latest, and the readings since that.
    pub since: Micros,
    latest: Micros,
    within: u32,
    /// Whether it has lasted for as long as the rule allows.
    pub is_due: bool,
    /// How far past the limit it has gone, and how far it had when it was accepted.
    pub size: f64,
    pub accepted: Option<f64>,
}
crate::mirror!(Breach {
    limit,
    is_high,
    since,
    latest,
    within,
    is_due,
    size,
    accepted
});

impl Breach {
    /// What becomes of the breach `before` with a reading.
    pub fn after(before: Option<Self>, rule: &WatchRule, time: Micros, value: f64) -> Option<Self> {
        let above = rule
            .above
            .filter(|limit| value > *limit)
            .map(|limit| (limit, true));
        let below = rule
            .below
            .filter(|limit| value < *limit)
            .map(|limit| (limit, false));
        let Some((limit, is_high)) = above.or(below) else {
            let (readings, long) = WITHIN_LIMIT;
            let holds = |breach: &Self| {
                breach.is_due && breach.within < readings && time - breach.latest < long
            };
            return before
                .map(|breach| Self {
                    within: breach.within + 1,
                    ..breach
                })
                .filter(holds);
        };
        let before = before.filter(|breach| breach.is_high == is_high);
        let since = before.map_or(time, |breach| breach.since.min(time));
        let size = before
            .map_or(0.0, |breach| breach.size)
            .max((value - limit).abs());
        let accepted = before.and_then(|breach| breach.accepted);
        Some(Self {
            limit,
            is_high,
            since,
            latest: time,
            within: 0,
            is_due: time - since >= rule.lasting || before.is_some_and(|breach| breach.is_due),
            size,
            accepted: accepted.filter(|accepted| size <= WORSE_FACTOR * accepted),
        })
    }
}
