//! Replays the rows of one instance, and scores or lists what that gives.

use std::sync::Arc;

use angd_core::config::Model;
use anyhow::bail;

use super::alarms;
use super::args::Args;
use super::chart::SvgChart;
use super::ledger::{Ledger, SettledPrediction};
use super::out::{Out, Sheet};
use super::outcome::{ReplayOutcome, TooLittle};
use super::replay::replay;
use super::report::{self, BacktestReport};
use super::tables::Tables;

pub fn replay_one(
    args: &Args,
    tables: &Tables,
    model: &Arc<Model>,
    sheet: Option<&mut Sheet>,
    warn: impl FnMut(String),
) -> anyhow::Result<ReplayOutcome> {
    match model.task.is_watch() {
        true => alarms::run(args, tables, model, sheet, warn),
        false => score(args, tables, model, sheet, warn),
    }
}

fn score(
    args: &Args,
    tables: &Tables,
    model: &Arc<Model>,
    sheet: Option<&mut Sheet>,
    warn: impl FnMut(String),
) -> anyhow::Result<ReplayOutcome> {
    let timed = tables.are_timed();
    let mut out = sheet
        .map(|sheet| Out::new(sheet, model, timed))
        .transpose()?;
    let mut chart = args.svg.as_ref().map(|path| SvgChart::new(path, timed));
    let mut report = BacktestReport::new(model);
    let mut settle = |entry: &SettledPrediction| {
        report.add(entry);
        chart.iter_mut().for_each(|chart| chart.add(entry, model));
        out.as_mut().map_or(Ok(()), |out| out.write(entry))
    };
    let mut ledger = Ledger::new(model, timed);
    let (engine, end) = replay(tables, model, |events, places, output, _| {
        output.predictions.into_iter().try_for_each(|published| {
            let place = places[(published.event - events[0].number) as usize];
            ledger.enter(published.prediction, place, &mut settle)
        })
    })?;
    ledger.close(&mut settle)?;

    let dropped: Vec<_> = engine
        .models(end)
        .into_iter()
        .flat_map(|m| m.dropped)
        .collect();
    let skipped = tables.warnings().into_iter();
    skipped
        .chain(dropped.iter().cloned().map(report::warning))
        .for_each(warn);
    if !report.has_predictions() {
        bail!(TooLittle(format!(
            "{}: no prediction was made; there are too few rows in which \"{}\" and the inputs have values",
            args.tables(),
            angd_core::fault::printable(&model.target.field, 100)
        )));
    }
    tables.check_used(&dropped)?;
    chart.map_or(Ok(()), |chart| chart.draw(model))?;
    Ok(ReplayOutcome {
        text: report.text(tables, engine.detail(&model.name, "", end)),
        summary: report.summary(),
        engine,
    })
}
