//! Replays a recorded table through the engine, and scores the predictions.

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
mod report;
mod rows;
mod seed;

use std::sync::Arc;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::config::{Limits, Model, Settings};
use crate::engine::{Engine, Output};
use crate::time::Micros;
pub use args::Args;
use chart::Chart;
use ledger::{Entry, Ledger};
use messages::Messages;
use out::Out;
use recording::Recording;
use report::Report;

/// Events given to the engine at once.
const RUN: usize = 256;

/// Returns the report. `warn` is told of what was skipped, also when that leaves nothing to score.
pub fn run(args: &Args, warn: impl FnMut(String)) -> anyhow::Result<String> {
    let chosen = model::Chosen::new(args)?;
    let seed = seed::Seed::prepare(args, &chosen)?;
    let in_file = || args.file.display().to_string();
    let recording = Recording::open(args, &chosen).with_context(in_file)?;
    let model = Arc::new(chosen.model(args, &recording.columns, recording.days_apart())?);
    args.check_outputs()?;

    let timed = recording.columns.is_timed();
    let out = args
        .out
        .as_ref()
        .map(|path| Out::create(path, &model, timed));
    let mut out = out.transpose()?;
    let mut chart = args.svg.as_ref().map(|path| Chart::new(path, timed));
    let mut report = Report::new(&model);
    let (engine, end) = replay(&recording, &model, |entry| {
        report.add(entry);
        chart.iter_mut().for_each(|chart| chart.add(entry, &model));
        out.as_mut().map_or(Ok(()), |out| out.write(entry))
    })
    .with_context(in_file)?;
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
    chart.map_or(Ok(()), |chart| chart.draw(&model))?;
    let mut text = report.text(&recording, engine.detail(&model.name, "", end));
    if let Some(seed) = seed {
        text += &seed.plant(&engine)?;
    }
    Ok(text)
}

/// Returns the engine as the last row left it, and that row's time.
fn replay(
    recording: &Recording,
    model: &Arc<Model>,
    mut settle: impl FnMut(&Entry) -> anyhow::Result<()>,
) -> anyhow::Result<(Engine, Micros)> {
    let settings = Settings {
        models: vec![model.clone()],
        limits: Limits {
            payload_bytes: usize::MAX,
            ..Limits::default()
        },
    };
    let mut engine = Engine::new(Arc::new(settings), 1);
    let mut messages = Messages::new(recording, model)?;
    let mut ledger = Ledger::new(model, recording.columns.is_timed());
    let (rows, template) = match recording.row_count() {
        0 => (None, "{human_pos} rows"),
        rows => (
            Some(rows),
            "{wide_bar} {human_pos} of {human_len} rows, {eta} left",
        ),
    };
    let progress = rows.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let progress = progress.with_style(ProgressStyle::with_template(template)?);
    let mut output = Output::default();
    while let Some((events, places)) = messages.next_run(RUN)? {
        engine.apply(&events, &mut output);
        for published in std::mem::take(&mut output).predictions {
            let place = places[(published.event - events[0].number) as usize];
            ledger.enter(published.prediction, place, &mut settle)?;
        }
        progress.set_position(messages.rows_read());
    }
    progress.finish_and_clear();
    recording.check_whole()?;
    ledger.close(&mut settle)?;
    Ok((engine, messages.now()))
}
