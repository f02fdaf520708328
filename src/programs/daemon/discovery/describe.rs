//! An instance as a Home Assistant device: its id, its topics and its config.

use angd_core::config::Model;
use angd_core::engine::Identity;
use angd_core::fault::printable;
use angd_core::model::ANOMALY_THRESHOLD;
use angd_core::time::DAY;
use angd_core::topic::{self, PREFIX, fingerprint};
use serde_json::{Map, Value, json};

use crate::daemon::command_topics;

/// The start of this daemon's device ids, so that it never clears another daemon's.
pub fn id_prefix(node: &str) -> String {
    format!("angd_{:08x}_", fingerprint(node) as u32)
}

/// It outlasts edits to the model and the prefix, so that dashboards and history do too.
pub fn id(prefix: &str, from: &Identity) -> String {
    let is_watch = from.model.task.is_watch();
    let what = if is_watch { "alarm" } else { "prediction" };
    named(prefix, from.model.task.noun(), from, what)
}

fn named(prefix: &str, noun: &str, from: &Identity, what: &str) -> String {
    let topic = topic::published(PREFIX, &from.model.name, &from.key, what);
    format!("{prefix}{:016x}", fingerprint(&format!("{noun} {topic}")))
}

/// The state of a watch that has had no alarm.
pub const NO_ALARM: &str = r#"{"state":"off"}"#;

pub fn config_topic(id: &str) -> String {
    format!("homeassistant/device/{id}/config")
}

/// Not the prediction's own topic, where a repeat for Home Assistant would reach everyone twice.
pub fn state_topic(root: &str, id: &str) -> String {
    format!("{root}/home-assistant/{id}/state")
}

pub fn availability_topic(root: &str, id: &str) -> String {
    format!("{root}/home-assistant/{id}/availability")
}

/// The state class of which Home Assistant keeps a mean. A day's total has it too: it is revised all day,
/// and Home Assistant would add up the revisions of a `total` as if they were use.
const MEASUREMENT: &str = "measurement";

/// The state class of a value in the target's unit. Home Assistant takes an angle only in `°`, and the
/// plain mean of angles is wrong.
fn state_class(model: &Model) -> Option<&'static str> {
    match model.target.angle {
        Some(_) => (model.unit.as_deref() == Some("°")).then_some("measurement_angle"),
        None => Some(MEASUREMENT),
    }
}

/// Each entity's name and settings. No text of the user's goes into a template.
fn entities(from: &Identity, state_topic: &str, has_buttons: bool) -> Vec<(&'static str, Value)> {
    let model = &from.model;
    if model.task.is_watch() {
        let alarm = json!({
            "platform": "binary_sensor",
            "device_class": "problem",
            "value_template": "{{ value_json.state | upper }}",
            "json_attributes_topic": state_topic,
        });
        let mut entities = vec![(model.task.noun(), alarm)];
        entities.extend(buttons(from, has_buttons));
        return entities;
    }
    let number = |field: &str| {
        let mut sensor = json!({
            "value_template": format!("{{{{ value_json.{field} }}}}"),
            "suggested_display_precision": 2,
        });
        let (unit, class) = match field {
            "anomaly" => (None, Some(MEASUREMENT)),
            _ => (model.unit.as_deref(), state_class(model)),
        };
        if let Some(unit) = unit {
            sensor["unit_of_measurement"] = unit.into();
        }
        if let Some(class) = class {
            sensor["state_class"] = class.into();
        }
        sensor
    };
    let mut main = if model.task.is_text() {
        json!({ "value_template": "{{ (value_json.words | join(' '))[:255] or None }}" })
    } else if model.task.classifies() {
        json!({
            "value_template": "{{ value_json.value }}",
            "device_class": "enum",
            "options": model.task.classes(),
        })
    } else {
        number("value")
    };
    let has_bounds = main.get("suggested_display_precision").is_some();
    main["json_attributes_topic"] = state_topic.into();
    main["json_attributes_template"] = "{{ dict(value_json.items() | selectattr(0, 'in', \
        ['time', 'issued', 'curve', 'probabilities', 'theme', 'themes', 'why'])) | to_json }}"
        .into();
    let mut entities = vec![(model.task.noun(), main)];
    if has_bounds {
        entities.extend([("Lower", number("lower")), ("Upper", number("upper"))]);
    }
    let alarm = json!({
        "platform": "binary_sensor",
        "device_class": "problem",
        "value_template": format!(
            "{{{{ None if value_json.anomaly is none \
             else 'ON' if value_json.anomaly >= {ANOMALY_THRESHOLD} else 'OFF' }}}}"
        ),
    });
    entities.extend([("Anomaly", alarm), ("Anomaly score", number("anomaly"))]);
    if model.task.clock_step().is_some() {
        entities.extend(schedule(model, state_topic));
    }
    entities
}

/// The buttons that answer an alarm. While they are turned off each has only its platform, which removes it.
fn buttons(from: &Identity, are_on: bool) -> [(&'static str, Value); 3] {
    let topic = command_topics::topic(&from.model.prefix, &from.model.name, &from.key);
    [
        ("Acknowledge", json!({ "do": "ack" })),
        ("Shelve", json!({ "do": "shelve", "for": "1d" })),
        ("Accept", json!({ "do": "accept" })),
    ]
    .map(|(name, mut command)| {
        let mut button = json!({ "platform": "button" });
        if are_on {
            command["by"] = "Home Assistant".into();
            button["command_topic"] = topic.as_str().into();
            button["payload_press"] = command.to_string().into();
            button["qos"] = 1.into();
        }
        (name, button)
    })
}

/// A forecast's totals and its crossing. One that the model lacks has no settings, which removes it if
/// an edit has taken it away.
fn schedule(model: &Model, state_topic: &str) -> [(&'static str, Value); 4] {
    let horizon = model.task.clock_horizon().unwrap_or(0);
    let total = |day: &str| {
        let total = format!("value_json.get('totals', {{}}).get('{day}', {{}})");
        let mut sensor = json!({
            "value_template": format!("{{{{ {total}.get('value') }}}}"),
            "json_attributes_topic": state_topic,
            "json_attributes_template": format!(
                "{{{{ dict(lower={total}.get('lower'), upper={total}.get('upper'), \
                why={total}.get('why')) | to_json }}}}"
            ),
            "suggested_display_precision": 2,
            "state_class": MEASUREMENT,
        });
        if let Some(unit) = model.total_unit() {
            sensor["unit_of_measurement"] = unit.into();
        }
        sensor
    };
    let chance = json!({
        "value_template": "{% set chance = value_json.get('crossing', {}).get('probability') %}\
            {{ None if chance is none else (100 * chance) | round(1) }}",
        "unit_of_measurement": "%",
        "state_class": MEASUREMENT,
    });
    let time = json!({
        "value_template": "{{ value_json.get('crossing', {}).get('time') }}",
        "device_class": "timestamp",
        "json_attributes_topic": state_topic,
        "json_attributes_template": "{% set crossing = value_json.get('crossing', {}) %}\
            {{ dict(earliest=crossing.get('earliest'), latest=crossing.get('latest')) | to_json }}",
    });
    let curve = model.task.has_curve() && model.target.angle.is_none();
    let has_tomorrow = curve && horizon > DAY;
    let crosses = model.threshold.is_some();
    [
        ("Today", curve.then(|| total("today"))),
        ("Tomorrow", has_tomorrow.then(|| total("tomorrow"))),
        ("Crossing chance", crosses.then_some(chance)),
        ("Crossing time", crosses.then_some(time)),
    ]
    .map(|(name, entity)| (name, entity.unwrap_or_default()))
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.join("_").to_ascii_lowercase()
}

pub fn config(id: &str, from: &Identity, has_buttons: bool) -> Value {
    /// Home Assistant's entity ids end at 255 characters.
    const MAX_KEY_CHARS: usize = 100;
    let key = printable(&from.key, MAX_KEY_CHARS);
    let name = format!("angd {} {key}", from.model.name);
    let state_topic = state_topic(&from.model.prefix, id);
    let mut components = Map::new();
    for (label, mut entity) in entities(from, &state_topic, has_buttons) {
        let platform = entity["platform"].as_str().unwrap_or("sensor").to_owned();
        if entity.is_null() || entity == json!({ "platform": platform }) {
            components.insert(slug(label), json!({ "platform": platform }));
            continue;
        }
        // From any other name Home Assistant makes a better id itself: Küche becomes kuche.
        if name.is_ascii() {
            let object = slug(&format!("{name} {label}"));
            entity["default_entity_id"] = format!("{platform}.{object}").into();
        }
        entity["platform"] = platform.into();
        entity["name"] = label.into();
        entity["unique_id"] = format!("{id}_{}", slug(label)).into();
        components.insert(slug(label), entity);
    }
    // A watch joins the device of the model that it is beside.
    let (prefix, _) = id.split_at(id.len() - 16);
    let host_id = |noun| named(prefix, noun, from, "prediction");
    let host = from.model.host.map(host_id);
    let version = env!("CARGO_PKG_VERSION");
    json!({
        "device": {
            "identifiers": [host.as_deref().unwrap_or(id)],
            "name": name.trim_end(),
            "manufacturer": "angd",
            "model": from.model.name,
            "sw_version": version,
        },
        "origin": { "name": "angd", "sw_version": version },
        "availability": [{ "topic": topic::status(&from.model.prefix) }, { "topic": availability_topic(&from.model.prefix, id) }],
        "availability_mode": "all",
        "state_topic": state_topic,
        "components": components,
    })
}
