//! Values that are sent only when they change hold only while every change is heard.

use super::state::Instance;
use crate::model::plan::Plan;
use crate::time::Micros;

impl Instance {
    /// The values of a route may have changed at any time since the latest reading. That is no silence of their sender.
    pub fn doubt(&mut self, plan: &Plan, route: usize, arrival: Micros) {
        let (route, clock) = (&plan.routes[route], &self.sensors.clock);
        let now = clock.now(arrival);
        let until = clock.latest().unwrap_or(now).min(now - 1);
        for &(source, term) in &route.terms {
            let inlet = &mut self.sensors.series[source].inlet;
            inlet.hold_term(term, |old| old.min(until));
        }
        for &source in &route.sources {
            let series = &mut self.sensors.series[source];
            if !series.is_stale(now) {
                series.end(until);
            }
        }
    }

    /// These fields of a route have turned out not to have changed, so their latest values hold again.
    pub fn confirm(&mut self, plan: &Plan, route: usize, fields: &[String]) {
        let route = &plan.routes[route];
        for &(index, term) in &route.terms {
            let own = &plan.source(index).add[term];
            if let Some(stale) = own.stale.filter(|_| fields.contains(&own.field)) {
                let inlet = &mut self.sensors.series[index].inlet;
                inlet.hold_term(term, |old| old.saturating_add(stale));
            }
        }
        for &index in &route.sources {
            let source = plan.source(index);
            if let Some(stale) = source.stale.filter(|_| fields.contains(&source.field)) {
                let delay = if index == 0 { 0 } else { source.delay };
                self.sensors.series[index].resume(stale.saturating_add(delay));
            }
        }
    }
}
