//! The steps of a long table that a seeded forecast has to work on. What it would learn from forecasting the
//! earlier ones has faded by the table's end, so those only go to its history and its expected value.

use std::collections::VecDeque;
use std::sync::Arc;

use angd_core::config::{Backtest, Model};
use angd_core::decode::ParsedNumber;
use angd_core::time::{Micros, end_of_step};

use super::args::Args;
use super::rows::Rows;
use super::tables::Tables;

/// The model to replay: for a seed, one that does not forecast from the early steps.
pub fn shortened(args: &Args, tables: &Tables, model: &Arc<Model>) -> anyhow::Result<Arc<Model>> {
    // The weight of another forecast is learned from whole predictions.
    let only_seeds = args.seed_state
        && args.out.is_none()
        && args.svg.is_none()
        && model.other_forecast().is_none();
    // A long pipe is read only once, and `learn_while` may leave out all of the latest steps.
    let has_known_end = tables.row_count() > 0 && model.learn_while.is_none();
    let horizon = model.task.clock_step().zip(model.task.steps_ahead());
    let Some((step, leads)) = horizon.filter(|_| only_seeds && has_known_end) else {
        return Ok(model.clone());
    };
    let [learned, predicted] = Backtest::seed_steps(leads);
    let ends = latest_steps(tables, step, learned + 1)?;
    // Just after the step before the last `count`, if there is one.
    let first_of = |count| {
        ends.iter()
            .rev()
            .nth(count)
            .map_or(Micros::MIN, |end| end + 1)
    };
    let backtest = Some(Backtest {
        learns_from: first_of(learned),
        predicts_from: first_of(predicted),
    });
    Ok(Arc::new(Model {
        backtest,
        ..Model::clone(model)
    }))
}

/// The ends of the last `count` steps in which the target has a number. Its column may have gaps, or end early.
fn latest_steps(tables: &Tables, step: Micros, count: usize) -> anyhow::Result<VecDeque<Micros>> {
    let (mut rows, mut ends) = (Rows::new(tables, &[0], false)?, VecDeque::new());
    while let Some(row) = rows.next()? {
        let number = row.cells[0].as_ref().and_then(|cell| {
            let column = cell.table.columns.series[0].as_ref()?.column;
            cell.table.layout.number(column, &cell.text).ok()
        });
        let is_label = matches!(
            number,
            Some(ParsedNumber::Value(_) | ParsedNumber::Switch(_))
        );
        let end = end_of_step(row.time, step);
        if is_label && ends.back() < Some(&end) {
            if ends.len() == count {
                ends.pop_front();
            }
            ends.push_back(end);
        }
    }
    Ok(ends)
}
