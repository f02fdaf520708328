//! Rows to the events that the engine would get from a device: one JSON message for each.

use std::collections::VecDeque;

use angd_core::config::Model;
use angd_core::decode::ParsedNumber;
use angd_core::engine::{Event, EventKind};
use angd_core::signal::Field;
use angd_core::time::{DAY, Micros, timestamp};
use anyhow::Context;
use serde::Serializer as _;
use serde_json::{Serializer, Value};

use super::model::{TIME_FIELD, topic};
use super::rows::{Rows, TextCell, TimedRow};
use super::tables::Tables;

/// The row that an event came from.
#[derive(Clone, Copy, Default)]
pub struct RowPosition {
    pub row: u64,
    /// How many rows were replayed, this one included.
    pub count: u64,
    pub time: Micros,
}

pub struct Messages<'r> {
    tables: &'r Tables,
    model: &'r Model,
    rows: Rows<'r>,
    /// The series in the rows' messages, each with the number of its cells and of those that were filled.
    present: Vec<(usize, u64, u64)>,
    ahead: Vec<Ahead<'r>>,
    place: RowPosition,
    now: Micros,
    events: u64,
    ended: bool,
}

/// A series that is read a horizon before the others, as a weather service would publish it.
struct Ahead<'r> {
    series: usize,
    rows: Rows<'r>,
    known: VecDeque<(Micros, Value)>,
}

impl<'r> Messages<'r> {
    pub fn new(tables: &'r Tables, model: &'r Model) -> anyhow::Result<Self> {
        let series = &tables.series;
        let (ahead, present): (Vec<usize>, _) = (0..series.len()).partition(|&i| series[i].ahead);
        let ahead = ahead.into_iter().map(|series| {
            Ok(Ahead {
                series,
                rows: Rows::new(tables, &[series], false)?,
                known: VecDeque::new(),
            })
        });
        Ok(Self {
            tables,
            model,
            rows: Rows::new(tables, &present, true)?,
            present: present.into_iter().map(|series| (series, 0, 0)).collect(),
            ahead: ahead.collect::<anyhow::Result<_>>()?,
            place: RowPosition::default(),
            now: Micros::MIN,
            events: 0,
            ended: false,
        })
    }

    pub fn now(&self) -> Micros {
        self.now
    }

    pub fn rows_read(&self) -> u64 {
        self.rows.taken
    }

    /// About `length` events, each with its place. The last of all is a tick.
    pub fn next_run(
        &mut self,
        length: usize,
    ) -> anyhow::Result<Option<(Vec<Event>, Vec<RowPosition>)>> {
        let (mut events, mut places) = (Vec::new(), Vec::new());
        while events.len() < length && !self.ended {
            let kinds = match self.rows.next()? {
                Some(row) => self.messages(row)?,
                None => {
                    self.ended = true;
                    vec![(self.now, EventKind::Tick)]
                }
            };
            for (at, kind) in kinds {
                self.events += 1;
                let number = self.events;
                events.push(Event { number, at, kind });
                places.push(self.place);
            }
        }
        Ok((!events.is_empty()).then_some((events, places)))
    }

    /// Each with its time of arrival.
    fn messages(&mut self, row: TimedRow) -> anyhow::Result<Vec<(Micros, EventKind)>> {
        let before = if self.events == 0 { row.time } else { self.now };
        self.now = self.now.max(row.time);
        self.place = RowPosition {
            // The rows of several tables have no common numbering.
            row: if self.tables.all.len() > 1 {
                self.place.count + 1
            } else {
                row.number
            },
            count: self.place.count + 1,
            time: row.time,
        };
        let first = self.tables.span.get().map_or(row.time, |span| span[0]);
        self.tables.span.set(Some([first, self.now]));

        let mut messages = Vec::new();
        let task = &self.model.task;
        let horizon = task.clock_step().zip(task.steps_ahead());
        // A watch needs only the present.
        let reach = horizon.map_or(DAY, |(step, ahead)| step * (ahead as Micros + 1));
        for series in &mut self.ahead {
            let message = series.message(self.now, reach, self.tables, self.model)?;
            messages.extend(message.map(|message| (before, message)));
        }
        let mut fields = Vec::with_capacity(self.present.len() + 1);
        for ((series, count, filled), cell) in self.present.iter_mut().zip(row.cells) {
            let Some(cell) = cell else { continue };
            (*count, *filled) = (*count + 1, *filled + u64::from(!cell.text.is_empty()));
            // A blank in a column that is mostly filled is a missing value. In a sparse column it
            // means that the sensor said nothing, and its last value holds.
            if !cell.text.is_empty()
                || cell.table.columns.long.is_some()
                || 3 * *filled > 2 * *count
            {
                let is_label = *series == 0 && !cell.text.is_empty();
                let value = value(cell, *series, self.model)?;
                if is_label {
                    let [filled, unreadable] = self.tables.labels.get();
                    let unreadable = unreadable + u64::from(is_unreadable(&value, self.model));
                    self.tables.labels.set([filled + 1, unreadable]);
                }
                fields.push((self.tables.series[*series].name.as_str(), value));
            }
        }
        if fields.is_empty() {
            // A watch answers for every row.
            messages.extend(task.is_watch().then_some((self.now, EventKind::Tick)));
            return Ok(messages);
        }
        if self.tables.are_timed() {
            fields.push((TIME_FIELD, timestamp(row.time).to_string().into()));
        }
        messages.push((self.now, message(topic(None), &fields)));
        Ok(messages)
    }
}

impl Ahead<'_> {
    /// A message with the series from now on, if the last one no longer reaches far enough ahead.
    fn message(
        &mut self,
        now: Micros,
        reach: Micros,
        tables: &Tables,
        model: &Model,
    ) -> anyhow::Result<Option<EventKind>> {
        let reaches =
            |known: &VecDeque<(Micros, Value)>, until| known.back().is_some_and(|k| k.0 >= until);
        if reaches(&self.known, now + reach) {
            return Ok(None);
        }
        let mut grew = false;
        while !reaches(&self.known, now + reach + reach / 4)
            && let Some(mut row) = self.rows.next()?
        {
            if let Some(cell) = row.cells.remove(0).filter(|cell| !cell.text.is_empty())
                && !reaches(&self.known, row.time)
            {
                let value = value(cell, self.series, model)?;
                self.known.push_back((row.time, value));
                grew = true;
            }
            let is_past = |(time, _): &(Micros, Value)| *time <= now - reach;
            while self.known.get(1).is_some_and(is_past) {
                self.known.pop_front();
            }
        }
        let known = || self.known.iter();
        let times = known().map(|(time, _)| timestamp(*time).to_string());
        let values = known().map(|(_, value)| value.clone());
        let fields = [
            (TIME_FIELD, times.collect()),
            (tables.series[self.series].name.as_str(), values.collect()),
        ];
        Ok(grew.then(|| message(topic(Some(self.series)), &fields)))
    }
}

/// A number in the table's spelling as a JSON number, and anything else as it stands.
fn value(cell: TextCell, series: usize, model: &Model) -> anyhow::Result<Value> {
    let TextCell { text, table, line } = cell;
    let is_word = series == 0 && (model.task.is_text() || model.task.classes().contains(&text));
    let Some(column) = table.columns.series[series].as_ref().filter(|_| !is_word) else {
        return Ok(text.into());
    };
    let number = table.layout.number(column.column, &text);
    let number = number.with_context(|| format!("{}: line {line}", table.name))?;
    Ok(match number {
        ParsedNumber::Value(whole) if whole == f64::from(whole as i32) => (whole as i32).into(),
        ParsedNumber::Value(number) => number.into(),
        _ => text.into(),
    })
}

fn is_unreadable(label: &Value, model: &Model) -> bool {
    let text = label.as_str().filter(|_| !model.task.is_text());
    let text = text.map(|text| angd_core::decode::Value::plain(text.as_bytes()));
    text.is_some_and(|text| match model.task.classes() {
        [] => text.number() == ParsedNumber::Invalid,
        classes => matches!(Field::class(&text, classes), Field::Text(_)),
    })
}

fn message(topic: String, fields: &[(&str, Value)]) -> EventKind {
    let mut payload = Vec::with_capacity(32 * fields.len());
    let entries = fields.iter().map(|(name, value)| (name, value));
    let written = Serializer::new(&mut payload).collect_map(entries);
    written.expect("writing to memory cannot fail");
    EventKind::Message {
        topic,
        payload: payload.into(),
        retained: false,
    }
}
