//! An input that many instances share: its messages are decoded once, and each instance's work on one is bounded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::state::Instance;
use super::tuning::{MAX_SHARED_READINGS, SHARED_CLOCK_STEP};
use crate::decode::ReadingPositions;
use crate::fault::Fault;
use crate::model::plan::{Plan, Route};
use crate::signal::Keep;
use crate::time::Micros;

/// The points of a series about the future, or why there are none.
pub(super) type Points = Result<Arc<[(Micros, f64)]>, Fault>;

/// What the first instance to take a message has made of it, for the others.
#[derive(Default)]
pub struct SharedMessage {
    pub(super) places: OnceLock<Result<ReadingPositions, Fault>>,
    /// By the reading's number in the message, the source, and the time on the instance's clock.
    points: Mutex<HashMap<(usize, usize, Micros), Points>>,
}

impl SharedMessage {
    /// `decode` is given a time that is close to `now`.
    pub(super) fn points(
        &self,
        (reading, source): (usize, usize),
        now: Micros,
        decode: impl FnOnce(Micros) -> Points,
    ) -> Points {
        let near = now - now.rem_euclid(SHARED_CLOCK_STEP);
        let mut known = self.points.lock().unwrap_or_else(PoisonError::into_inner);
        known
            .entry((reading, source, near))
            .or_insert_with(|| decode(near))
            .clone()
    }
}

impl Instance {
    /// Of a message with `count` readings, it takes one in this many. A long list on a shared input is thinned, unless
    /// a single reading of it can matter: to a prediction of its own, a sum, a pause, an alarm or a late label.
    pub(super) fn stride(&self, plan: &Plan, route: &Route, count: usize) -> usize {
        let needs_each = || {
            route.leads
                || route.ahead
                || route.gate
                || !route.terms.is_empty()
                || plan.model.task.is_watch()
                || matches!(self.kind.keep(plan, &self.sensors), Keep::Week)
        };
        match route.shared && !needs_each() {
            true => count.div_ceil(MAX_SHARED_READINGS).max(1),
            false => 1,
        }
    }

    /// Gives up its own copy of each shared series about the future.
    pub(super) fn share_series(&mut self, plan: &Plan) {
        let routes = plan
            .routes
            .iter()
            .filter(|route| route.shared && route.ahead);
        for source in routes.flat_map(|route| &route.sources) {
            self.sensors.series[*source]
                .timeline
                .share(&plan.shared_series);
        }
    }
}
