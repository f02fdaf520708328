//! Replays the rows of one instance, and scores or lists what that gives.

use std::sync::Arc;

use angd_core::config::Model;
use anyhow::bail;

use super::alarms;
use super::args::Args;
use super::chart::SvgChart;
use super::out::{CsvFile, Out};
use super::pairing::{Pairing, SettledPrediction};
use super::replay::{ReplayOutcome, TooLittle, replay};
use super::report::{BacktestReport, warnings};
use super::responses;
use super::seed_steps::shortened;
use super::tables::Tables;

/// Lists a watch's alarms, or scores any other model's predictions.
pub fn replay_one(
    args: &Args,
    tables: &Tables,
    model: &Arc<Model>,
    file: Option<&mut CsvFile>,
    warn: impl FnMut(String),
) -> anyhow::Result<ReplayOutcome> {
    match model.task.is_watch() {
        true => alarms::run(args, tables, model, file, warn),
        false => score(args, tables, &shortened(args, tables, model)?, file, warn),
    }
}

fn score(
    args: &Args,
    tables: &Tables,
    model: &Arc<Model>,
    file: Option<&mut CsvFile>,
    warn: impl FnMut(String),
) -> anyhow::Result<ReplayOutcome> {
    let timed = tables.are_timed();
    let out = file.map(|file| Out::new(file, model, timed));
    let mut out = out.transpose()?;
    let mut chart = args.svg.as_ref().map(|path| SvgChart::new(path, timed));
    let mut report = BacktestReport::new(model);
    let mut settle = |entry: &SettledPrediction| {
        report.add(entry);
        chart.iter_mut().for_each(|chart| chart.add(entry, model));
        out.as_mut().map_or(Ok(()), |out| out.write(entry))
    };
    let mut pairing = Pairing::new(model, timed);
    let (engine, end) = replay(tables, model, |events, places, output, _| {
        output.predictions.into_iter().try_for_each(|published| {
            let place = places[(published.event - events[0].number) as usize];
            pairing.enter(published.prediction, place, &mut settle)
        })
    })?;
    pairing.close(&mut settle)?;

    let statuses = engine.models(end).into_iter();
    let dropped: Vec<_> = statuses.flat_map(|status| status.dropped).collect();
    warnings(tables, &dropped).for_each(warn);
    if !report.has_predictions() {
        bail!(TooLittle(format!(
            "{}: no prediction was made; there are too few rows in which \"{}\" and the inputs have values",
            args.tables(),
            angd_core::fault::printable(&model.target.field, 100)
        )));
    }
    tables.check_used(&dropped)?;
    // The list of a fleet has no room for them.
    let reasons = (!args.replays_fleet(model)).then(|| engine.reasons(&model.name, ""));
    let inputs = reasons
        .flatten()
        .map_or(Vec::new(), |reasons| reasons.responses);
    chart.map_or(Ok(()), |chart| chart.draw(model, &inputs))?;
    let detail = engine.detail(&model.name, "", end);
    let mut json = report.json(tables, detail.as_ref());
    json["responses"] = serde_json::to_value(&inputs)?;
    Ok(ReplayOutcome {
        json,
        text: report.text(tables, detail) + &responses::text(&inputs),
        summary: report.summary(),
        engine,
    })
}
