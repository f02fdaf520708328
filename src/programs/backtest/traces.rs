//! The SVG of `--watch`: each source over the whole table, shaded while an alarm names it.

use std::path::Path;

use angd_core::config::Model;
use angd_core::engine::{Event, EventKind};
use angd_core::fault::printable;
use angd_core::model::Alarm;
use plotters::prelude::*;

use super::chart::{ACTUAL, axes, page};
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

pub struct Traces(Vec<Trace>);

fn across(place: RowPosition, timed: bool) -> f64 {
    if timed {
        place.time as f64
    } else {
        place.row as f64
    }
}

fn join([at, low, high]: Stretch, other: Stretch) -> Stretch {
    [at, low.min(other[1]), high.max(other[2])]
}

impl Trace {
    fn add(&mut self, stretch: Stretch) {
        match self
            .stretches
            .last_mut()
            .filter(|_| self.filled < self.width)
        {
            Some(last) => (*last, self.filled) = (join(*last, stretch), self.filled + 1),
            None => {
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
    pub fn new(model: &Model) -> Self {
        let trace = |field: &String| Trace {
            field: field.clone(),
            stretches: Vec::new(),
            width: 1,
            filled: 0,
        };
        Self(model.sources().map(|source| trace(&source.field)).collect())
    }

    pub fn add(&mut self, event: &Event, place: RowPosition, timed: bool) {
        let EventKind::Message { payload, .. } = &event.kind else {
            return;
        };
        let row: serde_json::Value = serde_json::from_slice(payload).unwrap_or_default();
        for trace in &mut self.0 {
            row[&trace.field]
                .as_f64()
                .inspect(|value| trace.add([across(place, timed), *value, *value]));
        }
    }

    /// The sources with alarms come first.
    pub fn draw(mut self, path: &Path, spans: &[AlarmSpan], timed: bool) -> anyhow::Result<()> {
        self.0
            .sort_by_key(|trace| spans.iter().all(|span| span.alarm.field != trace.field));
        self.0.truncate(PANELS);
        page(path, self.0.len(), |panels| {
            for (trace, panel) in self.0.iter().zip(panels) {
                let points = trace
                    .stretches
                    .iter()
                    .flat_map(|&[at, low, high]| [(at, low), (at, high)]);
                let mut chart = axes(panel, &printable(&trace.field, 100), points.clone(), timed)?;
                let (right, up) = (chart.x_range().end, chart.y_range());
                for AlarmSpan { alarm, from, to } in
                    spans.iter().filter(|span| span.alarm.field == trace.field)
                {
                    let left = across(
                        RowPosition {
                            time: alarm.since.as_microsecond(),
                            ..*from
                        },
                        timed,
                    );
                    let corners = [
                        (left, up.start),
                        (to.map_or(right, |to| across(to, timed)), up.end),
                    ];
                    let looks = [ALARM.mix(0.2).filled(), ALARM.mix(0.6).stroke_width(1)];
                    chart.draw_series(looks.map(|look| Rectangle::new(corners, look)))?;
                }
                chart.draw_series([PathElement::new(Vec::from_iter(points), ACTUAL)])?;
            }
            Ok(())
        })
    }
}
