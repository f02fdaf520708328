//! The topics on which alarms are answered, under `[control] mqtt`.
//!
//! A cluster's intake holds no instance, so here a command is only read. Its instance refuses one that does not fit.

use angd_core::config::Settings;
use angd_core::engine::{Action, EventKind, Order};
use angd_core::fault::printable;
use angd_core::time::Micros;
use angd_core::topic::{self, Filter};
use anyhow::{Context, ensure};
use tracing::info;

use super::report::Reporter;
use crate::control::{names, read_alarm_command};
use crate::durable::Recorder;
use crate::mqtt::Message;

const LAST_LEVEL: &str = "command";

pub fn topic(prefix: &str, model: &str, key: &str) -> String {
    topic::published(prefix, model, key, LAST_LEVEL)
}

/// Those of models without a watch, and of fleets without a key, are there so that a mistake is logged.
pub fn filters(settings: &Settings) -> Vec<Filter> {
    let topics = settings.models.iter().flat_map(|model| {
        let levels = model.key_levels();
        let keys = [String::new(), vec!["+"; levels].join("/")];
        keys.map(|key| topic(&settings.prefix, &model.name, &key))
    });
    topics.flat_map(|topic| Filter::new(&topic)).collect()
}

/// The model and the key that a topic for commands names.
fn addressee<'t>(topic: &'t str, prefix: &str) -> Option<(&'t str, &'t str)> {
    let rest = topic.strip_prefix(prefix)?.strip_prefix('/')?;
    let rest = rest.strip_suffix(LAST_LEVEL)?.strip_suffix('/')?;
    Some(rest.split_once('/').unwrap_or((rest, "")))
}

fn read(
    message: &Message,
    (model, key): (&str, &str),
    settings: &Settings,
) -> anyhow::Result<(Order, String)> {
    ensure!(
        !message.retained,
        "it is retained, and would be carried out at each start; publish an empty retained message to clear it"
    );
    let mut models = settings.models.iter();
    let watch = models.find(|one| one.name == model && one.task.is_watch());
    ensure!(
        watch.context("there is no watch of that name")?.is_single() || !key.is_empty(),
        "the model has an instance for each device; name one in the topic, as its alarms do"
    );
    let command = read_alarm_command(&message.payload, "mqtt")?;
    let (model, keys) = (model.to_owned(), vec![key.to_owned()]);
    let (verb, whom) = (command.action.name(), names(&model, &keys));
    let said = format!("{verb} for {whom}, by {}", command.by);
    let action = Action::Answer { command, keys };
    Ok((Order { model, action }, said))
}

/// Records the command in a message, or logs why not. Returns whether it was on a topic for commands, and so is
/// no reading.
pub fn take(
    message: &Message,
    settings: &Settings,
    at: Micros,
    journal: &mut impl Recorder,
    report: &mut Reporter,
) -> bool {
    let Some(addressee) = addressee(&message.topic, &settings.prefix) else {
        return false;
    };
    match read(message, addressee, settings) {
        Ok((order, said)) => {
            info!("a command by MQTT: {said}");
            journal.record_event(at, EventKind::Command(order.into()));
        }
        // That is how a retained one is cleared.
        Err(_) if message.payload.is_empty() => {}
        Err(why) => {
            let topic = printable(&message.topic, 300);
            report.warn(&format!("ignored the command on {topic}: {why}"));
        }
    }
    true
}
