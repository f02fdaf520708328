//! The SVG of `--watch`: each source over the whole table, shaded while an alarm names it.

use std::path::Path;

use angd_core::config::Model;
use angd_core::engine::{Event, EventKind};
use angd_core::fault::printable;
use angd_core::model::Alarm;
use plotters::prelude::*;

use super::chart::{ACTUAL, across, axes, page};
use super::messages::RowPosition;

/// The most stretches that a trace is drawn from. Beyond that, neighbours are merged in pairs.
const STRETCHES: usize = 1100;
/// The most traces that are drawn.
const PANELS: usize = 8;
const ALARM: RGBColor = RGBColor(192, 38, 45);

/// An alarm as it began, with its first row and the one at which another, or none, was shown.
pub struct AlarmSpan {
    pub alarm: Alarm,
    pub from: RowPosition,
    pub to: Option<RowPosition>,
}

/// The place at which a stretch begins, its lowest value and its highest.
type Stretch = [f64; 3];

struct Trace {
    field: String,
    stretches: Vec<Stretch>,
    /// Values in each stretch, and in the last so far.
    width: u64,
    filled: u64,
}

pub struct Traces {
    all: Vec<Trace>,
    timed: bool,
}

fn join([at, low, high]: Stretch, other: Stretch) -> Stretch {
    [at, low.min(other[1]), high.max(other[2])]
}

impl Trace {
    fn add(&mut self, stretch: Stretch) {
        match self.stretches.last_mut() {
            Some(last) if self.filled < self.width => {
                *last = join(*last, stretch);
                self.filled += 1;
            }
            _ => {
                self.stretches.push(stretch);
                self.filled = 1;
            }
        }
        if self.stretches.len() > STRETCHES {
            let pairs = self.stretches.chunks(2);
            self.stretches = pairs
                .filter_map(|pair| pair.iter().copied().reduce(join))
                .collect();
            self.width *= 2;
        }
    }
}

impl Traces {
    pub fn new(model: &Model, timed: bool) -> Self {
        let trace = |field: &String| Trace {
            field: field.clone(),
            stretches: Vec::new(),
            width: 1,
            filled: 0,
        };
        let all = model.sources().map(|source| trace(&source.field)).collect();
        Self { all, timed }
    }

    pub fn add(&mut self, event: &Event, place: RowPosition) {
        let EventKind::Message { payload, .. } = &event.kind else {
            return;
        };
        let row: serde_json::Value = serde_json::from_slice(payload).unwrap_or_default();
        for trace in &mut self.all {
            if let Some(value) = row[&trace.field].as_f64() {
                trace.add([across(place.row, place.time, self.timed), value, value]);
            }
        }
    }

    /// The sources with alarms come first.
    pub fn draw(self, path: &Path, spans: &[AlarmSpan]) -> anyhow::Result<()> {
        let Self { mut all, timed } = self;
        all.sort_by_key(|trace| spans.iter().all(|span| span.alarm.field != trace.field));
        all.truncate(PANELS);
        page(path, all.len(), |panels| {
            for (trace, panel) in all.iter().zip(panels) {
                let stretches = trace.stretches.iter();
                let points = stretches.flat_map(|&[at, low, high]| [(at, low), (at, high)]);
                let mut chart = axes(panel, &printable(&trace.field, 100), points.clone(), timed)?;
                let (end, up) = (chart.x_range().end, chart.y_range());
                for span in spans.iter().filter(|span| span.alarm.field == trace.field) {
                    let left = across(span.from.row, span.alarm.since.as_microsecond(), timed);
                    let right = span.to.map_or(end, |to| across(to.row, to.time, timed));
                    let corners = [(left, up.start), (right, up.end)];
                    let looks = [ALARM.mix(0.2).filled(), ALARM.mix(0.6).stroke_width(1)];
                    chart.draw_series(looks.map(|look| Rectangle::new(corners, look)))?;
                }
                chart.draw_series([PathElement::new(Vec::from_iter(points), ACTUAL)])?;
            }
            Ok(())
        })
    }
}
