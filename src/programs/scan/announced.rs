//! What devices tell Home Assistant of their values, in the retained messages of its MQTT discovery.

use angd_core::topic::Filter;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct Announced {
    pub name: String,
    pub device: String,
    pub unit: Option<String>,
    /// Such as `energy` or `temperature`.
    pub class: String,
    pub is_total: bool,
    /// Whether it is about the device itself.
    pub is_diagnostic: bool,
}

/// A setting by its name or its abbreviation.
fn get<'c>(config: &'c Map<String, Value>, names: [&str; 2]) -> Option<&'c Value> {
    names.into_iter().find_map(|name| config.get(name))
}

/// The path that a template reads, if it does no more than that.
fn path(template: &str) -> Option<String> {
    const HARMLESS: [&str; 5] = ["float", "int", "round", "default", "is_defined"];
    let expression = template.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    let mut parts = expression.split('|').map(str::trim);
    let (read, mut keys) = (parts.next()?, Vec::new());
    let is_harmless = |filter: &str| {
        HARMLESS.contains(&filter.split('(').next().unwrap_or(""))
            && !filter.contains(['*', '/', '+'])
    };
    parts.all(is_harmless).then_some(())?;
    let mut rest = match read {
        "value" => "",
        _ => read.strip_prefix("value_json")?,
    };
    let ends_key = |c: char| !c.is_alphanumeric() && c != '_';
    while !rest.is_empty() {
        let key;
        (key, rest) = match rest.strip_prefix('.') {
            Some(rest) => rest.split_at(rest.find(ends_key).unwrap_or(rest.len())),
            None => rest.strip_prefix('[')?.split_once(']')?,
        };
        keys.push(key.trim_matches(['\'', '"']));
    }
    Some(keys.join("."))
}

/// `shared` is the config of the whole device, which a component's own settings go before.
fn sensor(
    own: &Map<String, Value>,
    shared: &Map<String, Value>,
) -> Option<(String, String, Announced)> {
    let setting = |names| get(own, names).or_else(|| get(shared, names));
    let text = |names| setting(names).and_then(Value::as_str).unwrap_or_default();
    let topic = text(["state_topic", "stat_t"]).replace('~', text(["~"; 2]));
    Filter::new(&topic)
        .ok()
        .filter(|topic| topic.wildcards() == 0)?;
    let path = match text(["value_template", "val_tpl"]) {
        "" => String::new(),
        template => path(template)?,
    };
    let device = setting(["device", "dev"]).and_then(|device| device["name"].as_str());
    let announced = Announced {
        name: text(["name"; 2]).to_owned(),
        device: device.unwrap_or_default().to_owned(),
        unit: Some(text(["unit_of_measurement", "unit_of_meas"]).to_owned())
            .filter(|unit| !unit.is_empty()),
        class: text(["device_class", "dev_cla"]).to_owned(),
        is_total: text(["state_class", "stat_cla"]).starts_with("total"),
        is_diagnostic: !text(["entity_category", "ent_cat"]).is_empty(),
    };
    announced.unit.is_some().then_some((topic, path, announced))
}

/// The numeric sensors in a message, each with its topic and its field.
pub fn sensors(topic: &str, payload: &[u8]) -> Vec<(String, String, Announced)> {
    let platform = topic
        .strip_prefix("homeassistant/")
        .filter(|rest| rest.ends_with("/config"))
        .and_then(|rest| rest.split('/').next());
    let (Some(platform), Ok(Value::Object(config))) = (platform, serde_json::from_slice(payload))
    else {
        return Vec::new();
    };
    if get(&config, ["origin", "o"]).is_some_and(|origin| origin["name"] == "angd") {
        return Vec::new();
    }
    let components = get(&config, ["components", "cmps"]).and_then(Value::as_object);
    let components = components.into_iter().flat_map(Map::values);
    let sensors = components
        .filter_map(Value::as_object)
        .filter(|one| get(one, ["platform", "p"]).is_some_and(|platform| platform == "sensor"));
    sensors
        .chain((platform == "sensor").then_some(&config))
        .filter_map(|own| sensor(own, &config))
        .collect()
}
