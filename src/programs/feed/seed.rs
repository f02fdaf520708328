//! Trains a model on the recorder's past, in an engine of its own. So the daemon's other models do not wait,
//! and no old prediction or alarm is published.

use std::sync::Arc;

use angd_core::config::feed::STATES_TOPIC;
use angd_core::config::{Backtest, Model, Settings};
use angd_core::engine::{Checkpoint, Engine, Event, EventKind, Output, StateId};
use angd_core::model::FeedPosition;
use angd_core::time::Micros;

use super::context::message;
use super::rows::RowReader;
use super::series::SeriesReader;
use super::tuning::PAST_ACCEPT_AFTER;

pub struct Trained {
    pub state: Checkpoint,
    pub position: FeedPosition,
    pub readings: usize,
}

/// The model as it is trained on the readings up to `end`.
fn trainee(model: &Model, end: Micros) -> Model {
    let horizon = model.task.clock_step().zip(model.task.steps_ahead());
    let backtest = horizon
        .filter(|_| model.learn_while.is_none())
        .map(|(step, leads)| {
            let [learns_from, predicts_from] =
                Backtest::seed_steps(leads).map(|steps| end - steps as Micros * step);
            Backtest {
                learns_from,
                predicts_from,
            }
        });
    Model {
        backtest: backtest.or(Some(Backtest::EVERY_STEP)),
        accept_after: model
            .accept_after
            .or(model.task.is_watch().then_some(PAST_ACCEPT_AFTER)),
        host: None,
        ..model.clone()
    }
}

/// Trains on all readings after `from` but the last, which is left for the daemon to predict from. `None` if there are none.
pub async fn train(
    model: &Arc<Model>,
    (rows, series): (&mut RowReader<'_>, &SeriesReader<'_>),
    mut from: Micros,
    now: Micros,
) -> anyhow::Result<Option<Trained>> {
    let settings = Settings {
        models: vec![Arc::new(trainee(model, now))],
        ..Settings::default()
    };
    let mut engine = Engine::new(settings.into(), 1);
    let (mut events, mut number, mut readings) = (Vec::<(Micros, EventKind)>::new(), 0, 0);
    rows.start_training();
    while from < rows.latest(now) {
        let span = [from, rows.piece_end(from, now)];
        from = span[1];
        let piece = rows.read(span, now).await?.rows.into_iter();
        let piece = Vec::from_iter(piece.skip_while(|row| readings == 0 && !row.has_target));
        let Some(first) = piece.first().map(|row| row.time - rows.period) else {
            continue;
        };
        readings += piece.len();
        let payloads = series.read([first, span[1]], now).await;
        events.extend(
            payloads
                .iter()
                .map(|(topic, payload)| (first, message(model, topic, payload))),
        );
        events.extend(
            piece
                .iter()
                .map(|row| (row.time, message(model, STATES_TOPIC, &row.payload))),
        );
        let event = |(at, kind)| {
            number += 1;
            Event { number, at, kind }
        };
        let run = Vec::from_iter(events.drain(..events.len() - 1).map(event));
        let learn = move || {
            engine.apply(&run, &mut Output::default());
            engine
        };
        engine = tokio::task::spawn_blocking(learn).await?;
    }
    let id = StateId {
        key: Some(String::new()),
        ..StateId::of_model(model)
    };
    let position = engine
        .feed_position(model)
        .filter(|position| position.latest.is_some());
    let state = engine.transplant(&id, model.clone(), "");
    Ok(position.zip(state).map(|(position, state)| Trained {
        state,
        position,
        readings,
    }))
}
