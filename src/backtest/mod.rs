//! Replays a recorded table through the engine, and scores the predictions.

mod alarms;
mod args;
mod census;
mod chart;
mod chosen;
mod columns;
mod devices;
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
mod spill;
mod tables;
mod traces;

use std::sync::Arc;

use anyhow::ensure;

use crate::config::Model;
use crate::engine::Engine;

pub use args::Args;
use chart::Chart;
use ledger::{Entry, Ledger};

use out::Out;
use replay::replay;
use report::Report;
use tables::Tables;

/// Returns the report. `warn` is told of what was skipped, also when that leaves nothing to score.
pub fn run(args: &Args, warn: impl FnMut(String)) -> anyhow::Result<String> {
    let chosen = chosen::Chosen::new(args)?;
    let seed = seed::Seed::prepare(args, &chosen)?;
    let tables = Tables::open(args, &chosen)?;
    let model = Arc::new(model::model(&chosen, args, &tables)?);
    args.check_outputs()?;
    let (text, engine) = match model.task.is_watch() {
        true => alarms::run(args, &tables, &model, warn)?,
        false => score(args, &tables, &model, warn)?,
    };
    Ok(text + &seed.map_or(Ok(String::new()), |seed| seed.plant(&engine))?)
}

/// Returns the report on a model's predictions, and the engine as the last row left it.
fn score(
    args: &Args,
    tables: &Tables,
    model: &Arc<Model>,
    warn: impl FnMut(String),
) -> anyhow::Result<(String, Engine)> {
    let timed = tables.are_timed();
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
    let (engine, end) = replay(tables, model, |events, places, output, _| {
        output.predictions.into_iter().try_for_each(|published| {
            let place = places[(published.event - events[0].number) as usize];
            ledger.enter(published.prediction, place, &mut settle)
        })
    })?;
    ledger.close(&mut settle)?;
    out.map_or(Ok(()), Out::finish)?;

    let dropped: Vec<_> = engine
        .models(end)
        .into_iter()
        .flat_map(|m| m.dropped)
        .collect();
    let skipped = tables.warnings().into_iter();
    skipped
        .chain(dropped.iter().cloned().map(report::warning))
        .for_each(warn);
    ensure!(
        report.has_predictions(),
        "{}: no prediction was made; there are too few rows in which \"{}\" and the inputs have values",
        args.tables(),
        crate::fault::printable(&model.target.field, 100)
    );
    tables.check_used(&dropped)?;
    chart.map_or(Ok(()), |chart| chart.draw(model))?;
    Ok((
        report.text(tables, engine.detail(&model.name, "", end)),
        engine,
    ))
}
