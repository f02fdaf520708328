//! `--watch`: replays a table through a watch, lists its alarms, and writes and draws them.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::bail;

use super::args::Args;
use super::outcome::{ReplayOutcome, TooLittle};
use angd_core::config::Model;
use angd_core::engine::Engine;
use angd_core::model::Alarm;
use angd_core::time::{Micros, timestamp};

use super::messages::RowPosition;
use super::out::{Sheet, inert};
use super::replay::replay;
use super::report::{heading, warning};
use super::tables::Tables;
use super::traces::{AlarmSpan, Traces};

/// The most alarms that the report lists. `--out` has them all.
const LISTED: usize = 100;

pub fn run(
    args: &Args,
    tables: &Tables,
    model: &Arc<Model>,
    mut out: Option<&mut Sheet>,
    warn: impl FnMut(String),
) -> anyhow::Result<ReplayOutcome> {
    let timed = tables.are_timed();
    let cells = |[row, time, alarm, reason, field]: [String; 5]| {
        [row]
            .into_iter()
            .chain(timed.then_some(time))
            .chain([alarm, reason, field])
    };
    if let Some(out) = &mut out {
        out.header(cells(
            ["row", "time", "alarm", "reason", "field"].map(String::from),
        ))?;
    }
    let mut write = |line| out.as_mut().map_or(Ok(()), |out| out.line(cells(line)));
    let mut traces = args.svg.as_ref().map(|_| Traces::new(model));
    let (mut spans, mut shown, mut written) = (Vec::<AlarmSpan>::new(), None::<Alarm>, 0);
    let (engine, end) = replay(tables, model, |events, places, output, engine| {
        let overlap = !output.alarms.is_empty()
            || spans
                .iter()
                .rev()
                .skip(1)
                .take(LISTED)
                .any(|span| span.to.is_none());
        let mut changes = output.alarms.into_iter().peekable();
        for (event, place) in events.iter().zip(places) {
            while let Some(change) = changes.next_if(|change| change.event == event.number) {
                let alarm = Some(change.alarm).filter(Alarm::is_on);
                // An alarm that is shown again is still going on, and all later ones are over.
                let going_on = alarm.as_ref().map_or(0, |alarm| alarm.id);
                for span in spans
                    .iter_mut()
                    .rev()
                    .take_while(|span| span.alarm.id > going_on || span.to.is_none())
                {
                    span.to = span
                        .to
                        .or(Some(*place))
                        .filter(|_| span.alarm.id > going_on);
                }
                let is_new =
                    |alarm: &Alarm| spans.last().is_none_or(|span| span.alarm.id < alarm.id);
                let new = alarm.clone().filter(is_new);
                spans.extend(new.map(|alarm| AlarmSpan {
                    alarm,
                    from: *place,
                    to: None,
                }));
                shown = alarm;
            }
            if std::mem::replace(&mut written, place.count) < place.count {
                traces
                    .iter_mut()
                    .for_each(|traces| traces.add(event, *place, timed));
                let [id, reason, field] = shown.as_ref().map_or(Default::default(), |alarm| {
                    [
                        alarm.id.to_string(),
                        alarm.reason.name(),
                        inert(&alarm.field),
                    ]
                });
                write([
                    place.row.to_string(),
                    timestamp(place.time).to_string(),
                    id,
                    reason,
                    field,
                ])?;
            }
        }
        if overlap {
            end_hidden(&mut spans, places, engine, model);
        }
        Ok(())
    })?;

    let status = engine.models(end).remove(0);
    tables
        .warnings()
        .into_iter()
        .chain(status.dropped.into_iter().map(warning))
        .for_each(warn);
    if status.waiting > 0 {
        bail!(TooLittle(format!(
            "{}: no row has a number in the watched columns",
            args.tables()
        )));
    }
    if let Some((traces, path)) = traces.zip(args.svg.as_ref()) {
        traces.draw(path, &spans, timed)?;
    }
    Ok(ReplayOutcome {
        text: report(model, tables, &spans, status.predicting > 0),
        summary: format!(
            "{} alarm{}",
            spans.len(),
            if spans.len() == 1 { "" } else { "s" }
        ),
        engine,
    })
}

/// An alarm that ends while a later one is shown has no message, but the watch's own list has its end.
fn end_hidden(spans: &mut [AlarmSpan], places: &[RowPosition], engine: &Engine, model: &Model) {
    let watched = engine
        .detail(&model.name, "", 0)
        .and_then(|detail| detail.watched);
    for past in watched.into_iter().flat_map(|watched| watched.alarms) {
        let found = spans.binary_search_by_key(&past.alarm.id, |span| span.alarm.id);
        if let Some((index, until)) = found
            .ok()
            .zip(past.until.map(|until| until.as_microsecond()))
        {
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
    let _ = match spans.len() {
        0 if !armed => writeln!(
            text,
            "\nToo few to learn what is normal, which takes about 260."
        ),
        1 => writeln!(text, "\n1 alarm\n"),
        count => writeln!(text, "\n{count} alarms\n"),
    };
    let at = |row: u64, time: Micros| match timed {
        true => format!("{:.0}", timestamp(time)),
        false => format!("row {row}"),
    };
    for AlarmSpan { alarm, from, to } in spans.iter().take(LISTED) {
        let from = at(from.row, alarm.since.as_microsecond());
        let to = to.map_or("the end".to_owned(), |to| at(to.row, to.time));
        let _ = writeln!(
            text,
            "{:3}  {from} to {to}, {}\n     {}",
            alarm.id,
            alarm.reason.name(),
            alarm.text
        );
    }
    if let more @ 1.. = spans.len().saturating_sub(LISTED) {
        let _ = writeln!(text, "and {more} more; --out has them all");
    }
    text
}
