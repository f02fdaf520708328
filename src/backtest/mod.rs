//! Replays a recorded table through the engine, and scores the predictions.

mod alarms;
mod args;
mod census;
mod chart;
mod columns;
mod input;
mod ledger;
mod messages;
mod model;
mod out;
mod recording;
mod replay;
mod report;
mod rows;
mod seed;
mod traces;

use std::sync::Arc;

use anyhow::{Context, ensure};

use crate::config::Model;
use crate::engine::Engine;

pub use args::Args;
use chart::Chart;
use ledger::{Entry, Ledger};

use out::Out;
use recording::Recording;
use replay::replay;
use report::Report;

/// Returns the report. `warn` is told of what was skipped, also when that leaves nothing to score.
pub fn run(args: &Args, warn: impl FnMut(String)) -> anyhow::Result<String> {
    let chosen = model::Chosen::new(args)?;
    let seed = seed::Seed::prepare(args, &chosen)?;
    let recording =
        Recording::open(args, &chosen).with_context(|| args.file.display().to_string())?;
    let model = Arc::new(chosen.model(args, &recording.columns, recording.days_apart())?);
    args.check_outputs()?;
    let (text, engine) = match model.task.is_watch() {
        true => alarms::run(args, &recording, &model, warn)?,
        false => score(args, &recording, &model, warn)?,
    };
    Ok(text + &seed.map_or(Ok(String::new()), |seed| seed.plant(&engine))?)
}

/// Returns the report on a model's predictions, and the engine as the last row left it.
fn score(
    args: &Args,
    recording: &Recording,
    model: &Arc<Model>,
    warn: impl FnMut(String),
) -> anyhow::Result<(String, Engine)> {
    let in_file = || args.file.display().to_string();

    let timed = recording.columns.is_timed();
    let out = args
        .out
        .as_ref()
        .map(|path| Out::create(path, model, timed));
    let mut out = out.transpose()?;
    let mut chart = args.svg.as_ref().map(|path| Chart::new(path, timed));
    let mut report = Report::new(model);
    let mut settle = |entry: &Entry| {
        report.add(entry);
        chart.iter_mut().for_each(|chart| chart.add(entry, model));
        out.as_mut().map_or(Ok(()), |out| out.write(entry))
    };
    let mut ledger = Ledger::new(model, timed);
    let (engine, end) = replay(recording, model, |events, places, output, _| {
        output.predictions.into_iter().try_for_each(|published| {
            let place = places[(published.event - events[0].number) as usize];
            ledger.enter(published.prediction, place, &mut settle)
        })
    })
    .with_context(in_file)?;
    ledger.close(&mut settle)?;
    out.map_or(Ok(()), Out::finish)?;

    let dropped = engine.models(end).into_iter().flat_map(|m| m.dropped);
    let skipped = recording.warnings().into_iter();
    skipped.chain(dropped.map(report::warning)).for_each(warn);
    ensure!(
        report.has_predictions(),
        "{}: no prediction was made; there are too few rows in which \"{}\" and the inputs have values",
        in_file(),
        crate::fault::printable(&model.target.field, 100)
    );
    chart.map_or(Ok(()), |chart| chart.draw(model))?;
    Ok((
        report.text(recording, engine.detail(&model.name, "", end)),
        engine,
    ))
}
