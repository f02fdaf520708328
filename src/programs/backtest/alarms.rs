//! `--watch`: replays a table through a watch, lists its alarms, and writes and draws them.

use std::fmt::Write;
use std::sync::Arc;

use angd_core::config::Model;
use angd_core::engine::Engine;
use angd_core::model::Alarm;
use angd_core::time::{Micros, timestamp};
use anyhow::bail;
use serde_json::json;

use super::args::Args;
use super::messages::RowPosition;
use super::out::{CsvFile, escape_formula};
use super::replay::{ReplayOutcome, TooLittle, replay};
use super::report::{counted, heading, json_heading, warnings};
use super::tables::Tables;
use super::traces::{AlarmSpan, Traces};

/// The most alarms that the report lists. `--out` has them all.
const LISTED: usize = 100;

pub fn run(
    args: &Args,
    tables: &Tables,
    model: &Arc<Model>,
    mut out: Option<&mut CsvFile>,
    warn: impl FnMut(String),
) -> anyhow::Result<ReplayOutcome> {
    let timed = tables.are_timed();
    let cells = |[row, time, alarm, reason, field]: [String; 5]| match timed {
        true => vec![row, time, alarm, reason, field],
        false => vec![row, alarm, reason, field],
    };
    if let Some(out) = &mut out {
        let names = ["row", "time", "alarm", "reason", "field"];
        out.header(cells(names.map(String::from)))?;
    }
    let mut traces = args.svg.as_ref().map(|_| Traces::new(model, timed));
    let mut spans = Vec::<AlarmSpan>::new();
    let mut shown = None;
    let mut written = 0;
    let (engine, end) = replay(tables, model, |events, places, output, engine| {
        let mut earlier = spans.iter().rev().skip(1).take(LISTED);
        let overlap = !output.alarms.is_empty() || earlier.any(|span| span.to.is_none());
        let mut changes = output.alarms.into_iter().peekable();
        for (event, place) in events.iter().zip(places) {
            while let Some(change) = changes.next_if(|change| change.event == event.number) {
                shown = Some(change.alarm).filter(Alarm::is_on);
                note_shown(&mut spans, shown.as_ref(), *place);
            }
            if std::mem::replace(&mut written, place.count) < place.count {
                if let Some(traces) = &mut traces {
                    traces.add(event, *place);
                }
                if let Some(out) = &mut out {
                    out.line(cells(line(*place, shown.as_ref())))?;
                }
            }
        }
        if overlap {
            end_hidden(&mut spans, places, engine, model);
        }
        Ok(())
    })?;

    let status = engine.models(end).remove(0);
    warnings(tables, &status.dropped).for_each(warn);
    if status.waiting > 0 {
        let why = "no row has a number in the watched columns";
        bail!(TooLittle(format!("{}: {why}", args.tables())));
    }
    if let Some((traces, path)) = traces.zip(args.svg.as_ref()) {
        traces.draw(path, &spans)?;
    }
    let watch = engine
        .detail(&model.name, "", end)
        .and_then(|detail| detail.status.watch);
    let mut json = json_heading(model, tables);
    json["armed"] = watch.as_ref().is_some_and(|watch| watch.armed).into();
    json["alarms"] = spans.iter().map(|span| span_json(span, timed)).collect();
    Ok(ReplayOutcome {
        json,
        text: report(
            model,
            tables,
            &spans,
            watch.is_some_and(|watch| watch.armed),
        ),
        summary: counted(spans.len() as u64, "alarm"),
        engine,
    })
}

fn span_json(AlarmSpan { alarm, from, to }: &AlarmSpan, timed: bool) -> serde_json::Value {
    json!({
        "id": alarm.id,
        "field": alarm.field,
        "reason": alarm.reason.name(),
        "text": alarm.text,
        "from_row": from.row,
        "to_row": to.map(|to| to.row),
        "since": timed.then_some(alarm.since),
        "until": to.filter(|_| timed).map(|to| timestamp(to.time)),
    })
}

/// A row's line in `--out`.
fn line(place: RowPosition, shown: Option<&Alarm>) -> [String; 5] {
    [
        place.row.to_string(),
        timestamp(place.time).to_string(),
        shown.map_or(String::new(), |alarm| alarm.id.to_string()),
        shown.map_or(String::new(), |alarm| alarm.reason.name()),
        shown.map_or(String::new(), |alarm| escape_formula(&alarm.field)),
    ]
}

/// Notes that from this row on the watch shows another alarm, or none.
fn note_shown(spans: &mut Vec<AlarmSpan>, shown: Option<&Alarm>, from: RowPosition) {
    // An alarm that is shown again is still going on, and all later ones are over.
    let going_on = shown.map_or(0, |alarm| alarm.id);
    for span in spans.iter_mut().rev() {
        if span.alarm.id <= going_on && span.to.is_some() {
            break;
        }
        span.to = span.to.or(Some(from)).filter(|_| span.alarm.id > going_on);
    }
    if let Some(alarm) = shown
        && spans.last().is_none_or(|span| span.alarm.id < alarm.id)
    {
        spans.push(AlarmSpan {
            alarm: alarm.clone(),
            from,
            to: None,
        });
    }
}

/// An alarm that ends while a later one is shown has no message, but the watch's own list has its end.
fn end_hidden(spans: &mut [AlarmSpan], places: &[RowPosition], engine: &Engine, model: &Model) {
    let detail = engine.detail(&model.name, "", 0);
    let watched = detail.and_then(|detail| detail.watched);
    for past in watched.into_iter().flat_map(|watched| watched.alarms) {
        let found = spans.binary_search_by_key(&past.alarm.id, |span| span.alarm.id);
        if let (Ok(index), Some(until)) = (found, past.until) {
            let until = until.as_microsecond();
            let to = &mut spans[index].to;
            let end = places.iter().find(|place| place.time >= until);
            if to.is_none_or(|to| to.time > until && to.count >= places[0].count) {
                *to = end.copied().or(*to);
            }
        }
    }
}

fn report(model: &Model, tables: &Tables, spans: &[AlarmSpan], armed: bool) -> String {
    let timed = tables.are_timed();
    let mut text = heading(model, tables);
    if !timed {
        text += ", taken as a second apart from 1 January 2020 for want of --time";
    }
    match spans.len() as u64 {
        0 if !armed => text += "\nToo few to learn what is normal, which takes about 260.\n",
        count => text += &format!("\n{}\n\n", counted(count, "alarm")),
    }
    let at = |row: u64, time: Micros| match timed {
        true => format!("{:.0}", timestamp(time)),
        false => format!("row {row}"),
    };
    for AlarmSpan { alarm, from, to } in spans.iter().take(LISTED) {
        let from = at(from.row, alarm.since.as_microsecond());
        let to = to.map_or("the end".to_owned(), |to| at(to.row, to.time));
        let reason = alarm.reason.name();
        let _ = writeln!(text, "{:3}  {from} to {to}, {reason}", alarm.id);
        let _ = writeln!(text, "     {}", alarm.text);
    }
    if let more @ 1.. = spans.len().saturating_sub(LISTED) {
        let _ = writeln!(text, "and {more} more; --out has them all");
    }
    text
}
