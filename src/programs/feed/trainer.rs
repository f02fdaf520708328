//! Decides when a model is trained from the recorder: when it is new, and when a forecast can have the past weather.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use angd_core::config::{Feed, Model};
use angd_core::model::FeedPosition;
use angd_core::time::Micros;
use tracing::{info, warn};

use super::rows::RowReader;
use super::seed;
use super::series::SeriesReader;
use super::tuning::{REACH, WEATHER_GAIN};
use crate::config::{Config, read_json, write_json};

/// In the state folder: the models that have had a value. One of these that has none has been reset, and is
/// not to learn its past again.
const STARTED_FILE: &str = "started-models";

/// For one model.
#[derive(Default)]
pub struct Trainer {
    is_in_started_file: bool,
    /// Whether another training would give nothing new.
    is_done: bool,
}

fn name(model: &Model) -> String {
    model.addressed("")
}

fn started(config: &Config) -> BTreeSet<String> {
    read_json(&config.state_dir.join(STARTED_FILE))
}

/// The time of the target's first value in the history.
fn first_label(position: &FeedPosition) -> Option<Micros> {
    *position.first_values.first()?
}

/// Whether Open-Meteo has weather from well before the first in a forecast's history, which began at `first`.
async fn lacks_weather(
    position: &FeedPosition,
    series: &SeriesReader<'_>,
    first: Micros,
    now: Micros,
) -> bool {
    let sources = series.model.sources().zip(&position.first_values);
    let weather = sources.filter(|(source, _)| source.feed == Some(Feed::Weather));
    let Some(has_from) = weather.map(|(_, first)| first.unwrap_or(now)).max() else {
        return false;
    };
    let span = [first.max(now - REACH), has_from - WEATHER_GAIN];
    // What came by MQTT could not be had again.
    let can_retrain = series
        .model
        .all_sources()
        .all(|source| source.feed.is_some());
    if span[0] >= span[1] || !can_retrain || series.model.task.clock_step().is_none() {
        return false;
    }
    let hours = series.open_meteo(span, now).await.unwrap_or_default();
    hours.values().flatten().any(|value| !value.is_nan())
}

impl Trainer {
    /// Notes that a model has started, once it has. The models that have left the config are forgotten.
    pub fn note(&mut self, model: &Model, position: &FeedPosition, config: &Config) {
        static WRITING: Mutex<()> = Mutex::new(());
        if first_label(position).is_none() || std::mem::replace(&mut self.is_in_started_file, true)
        {
            return;
        }
        let _alone = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        let (before, names) = (
            started(config),
            config.settings.models.iter().map(|model| name(model)),
        );
        let after =
            BTreeSet::from_iter(names.filter(|one| before.contains(one) || *one == name(model)));
        if after != before
            && let Err(error) = write_json(&config.state_dir.join(STARTED_FILE), &after)
        {
            warn!(
                "cannot note that the model {} has started: {error}",
                model.name
            );
        }
    }

    /// Trains a model that stands at `old`, if that is called for. Returns where it then stands.
    pub async fn train(
        &mut self,
        model: &Arc<Model>,
        old: &FeedPosition,
        (rows, series): (&mut RowReader<'_>, &SeriesReader<'_>),
        now: Micros,
    ) -> anyhow::Result<Option<FeedPosition>> {
        let (context, first) = (series.context, first_label(old));
        let from = match first {
            _ if self.is_done || old.is_frozen => return Ok(None),
            None if !started(&context.config).contains(&name(model)) => rows.earliest(now),
            Some(first) if lacks_weather(old, series, first, now).await => rows
                .earliest(now)
                .max((first.div_euclid(rows.period) - 1) * rows.period),
            _ => return Ok(None),
        };
        let _turn = context.training.acquire().await?;
        let trained = seed::train(model, (rows, series), from, now).await?;
        // The recorder may have less of the past than the model has.
        let latest_start = first.map_or(Micros::MAX, |_| from + WEATHER_GAIN);
        let is_whole = |own: Micros| own < latest_start;
        let Some(trained) =
            trained.filter(|trained| first_label(&trained.position).is_some_and(is_whole))
        else {
            self.is_done = true;
            return Ok(None);
        };
        let position = context.call(model, Some(trained.state), Vec::new()).await?;
        self.is_done = first.is_some();
        let again = first.map_or("", |_| " again, with the past weather,");
        info!(
            "trained the model {}{again} on {} readings from Home Assistant's recorder",
            model.name, trained.readings
        );
        Ok(Some(position))
    }
}
