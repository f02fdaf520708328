//! Drives the engine with a table's rows.

use std::sync::Arc;

use angd_core::config::{Limits, Model, Settings};
use angd_core::engine::{Engine, Event, Output};
use angd_core::time::Micros;
use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};

use super::messages::{Messages, RowPosition};
use super::tables::Tables;

/// Events given to the engine at once.
const RUN: usize = 256;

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

/// `take` is given each run of events, with their places, what they gave, and the engine after them.
/// Returns the engine as the last row left it, and that row's time.
pub fn replay(
    tables: &Tables,
    model: &Arc<Model>,
    mut take: impl FnMut(&[Event], &[RowPosition], Output, &Engine) -> anyhow::Result<()>,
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
    let mut output = Output::default();
    while let Some((events, places)) = messages.next_run(RUN)? {
        engine.apply(&events, &mut output);
        take(&events, &places, std::mem::take(&mut output), &engine)?;
        progress.set_position(messages.rows_read());
    }
    progress.finish_and_clear();
    for table in &tables.all {
        table.check_whole().with_context(|| table.name.clone())?;
    }

    Ok((engine, messages.now()))
}
