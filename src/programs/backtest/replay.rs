//! Drives the engine with a table's rows.

use std::sync::{Arc, mpsc};

use angd_core::config::{Limits, Model, Settings};
use angd_core::engine::{Engine, Event, Output};
use angd_core::model::PastAlarm;
use angd_core::time::Micros;
use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};

use super::messages::{Messages, RowPosition};
use super::tables::Tables;

/// Events given to the engine at once.
const RUN: usize = 256;
/// The runs that are read before the first of them is taken, so that the engine has no pause.
const RUNS_AHEAD: usize = 4;

/// What one replay gave.
pub struct ReplayOutcome {
    pub text: String,
    pub json: serde_json::Value,
    /// One line, for the list of a fleet.
    pub summary: String,
    /// The engine after the last row.
    pub engine: Engine,
}

/// The rows are too few to say anything. One device of a fleet may be like that.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TooLittle(pub String);

/// `take` is given each run of events, with their places, what they gave, and a watch's own list of alarms after them.
/// Returns the engine as the last row left it, and that row's time.
pub fn replay(
    tables: &Tables,
    model: &Arc<Model>,
    mut take: impl FnMut(&[Event], &[RowPosition], Output, &[PastAlarm]) -> anyhow::Result<()>,
) -> anyhow::Result<(Engine, Micros)> {
    let settings = Settings {
        models: vec![model.clone()],
        limits: Limits {
            payload_bytes: usize::MAX,
            ..Limits::default()
        },
        ..Settings::default()
    };
    let mut engine = Engine::new(Arc::new(settings), 1);
    let mut messages = Messages::new(tables, model)?;

    const BAR: &str = "{wide_bar} {human_pos} of {human_len} rows, {eta} left";
    let (progress, template) = match tables.row_count() {
        0 => (ProgressBar::no_length(), "{human_pos} rows"),
        rows => (ProgressBar::new(rows), BAR),
    };
    let progress = progress.with_style(ProgressStyle::with_template(template)?);
    // The engine has a thread of its own, while this one reads the rows and takes what they gave.
    std::thread::scope(|scope| {
        let (send_run, runs) = mpsc::channel::<(Vec<Event>, Vec<RowPosition>)>();
        let (send_result, results) = mpsc::channel();
        let engine = &mut engine;
        let apply = move || {
            let mut alarms = Arc::<[PastAlarm]>::default();
            for (events, places) in runs {
                let mut output = Output::default();
                engine.apply(&events, &mut output);
                if !output.alarms.is_empty() || has_hidden(&alarms) {
                    alarms = past_alarms(engine, model);
                }
                let _ = send_result.send((events, places, output, alarms.clone()));
            }
        };
        std::thread::Builder::new().spawn_scoped(scope, apply)?;
        let mut ahead = 0;
        loop {
            while ahead < RUNS_AHEAD
                && let Some(run) = messages.next_run(RUN)?
            {
                send_run.send(run)?;
                ahead += 1;
            }
            if ahead == 0 {
                return anyhow::Ok(());
            }
            let (events, places, output, alarms) = results.recv()?;
            ahead -= 1;
            take(&events, &places, output, &alarms)?;
            progress.set_position(messages.rows_read());
        }
    })?;
    progress.finish_and_clear();
    for table in &tables.all {
        table.check_whole().with_context(|| table.name.clone())?;
    }

    Ok((engine, messages.now()))
}

fn past_alarms(engine: &Engine, model: &Model) -> Arc<[PastAlarm]> {
    let detail = engine.detail(&model.name, "", 0);
    let watched = detail.and_then(|detail| detail.watched);
    watched.map_or_else(Arc::default, |watched| watched.alarms.into())
}

/// Whether an alarm goes on behind a later one, and so may end without a message.
fn has_hidden(alarms: &[PastAlarm]) -> bool {
    let latest = alarms.iter().map(|past| past.alarm.id).max();
    (alarms.iter()).any(|past| past.until.is_none() && Some(past.alarm.id) < latest)
}
