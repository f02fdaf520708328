//! A series' value in a step of a forecast.

use super::history::Cell;
use super::meter::per_hour;
use super::series::Series;
use crate::config::Source;
use crate::time::Micros;

impl Series {
    /// Closes the step that ends at `end`, and gives its value. Readings up to `known` have come.
    pub fn close_step(
        &mut self,
        source: &Source,
        end: Micros,
        known: Micros,
        step: Micros,
    ) -> Cell {
        let as_it_is = !self.cadence.is_known() || self.cadence.is_about_once_every(step);
        let at = if as_it_is { known } else { end };
        let held = self.timeline.at(at).copied();
        let value = if source.ahead {
            self.ahead_at(source, end)
        } else if source.counter {
            // A meter that reports on change says by its silence that it has not moved.
            let on_change = !self.meter.repeats_itself()
                && (!as_it_is && !self.cadence.is_regular() || self.cadence.falls_silent());
            match self.meter.close_step() {
                (gained, took) if on_change && held.is_some() && !self.was_stale(end - step) => {
                    let over = took.min(self.cadence.usual());
                    Some(self.meter.spread(gained, over, step))
                }
                (gained, took) if took > 0 => Some(per_hour(gained, took)),
                _ => held.map(|entry| entry.value),
            }
        } else if as_it_is {
            held.map(|entry| entry.value)
        } else {
            self.timeline.mean(end, step)
        };
        self.timeline.forget_before(end - step);
        Cell {
            value: value.unwrap_or(f64::NAN),
            indicator: value.and(held).and_then(|entry| entry.indicator),
        }
    }

    fn was_stale(&self, time: Micros) -> bool {
        self.timeline
            .before(time)
            .is_none_or(|entry| time > entry.until)
    }

    /// The value over a part of the step that is being closed.
    pub fn part(&self, source: &Source, end: Micros, width: Micros) -> Cell {
        let value = if source.ahead {
            self.ahead_at(source, end)
        } else if source.counter {
            // A meter's entry is its rate over the time before it.
            let entry = self.timeline.after(end).or(self.timeline.at(end));
            entry.map(|entry| entry.value)
        } else {
            self.timeline.mean(end, width)
        };
        Cell {
            value: value.unwrap_or(f64::NAN),
            ..self.cell_at(end)
        }
    }
}
