//! Home Assistant's MQTT Statestream: `BASE/DOMAIN/OBJECT/state`, and perhaps a topic for each attribute beside it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::announced::Announced;
use super::flows::{self, Flow};
use super::names::{self, words};
use super::roles::{self, says};
use super::survey::{HeardField, MAX_TOPIC_BYTES, MAX_TOPICS, Topic};
use super::tuning::MAX_HOME_KILOWATTS;

/// Home Assistant's own limit for a state, and more than any name needs.
const MAX_TEXT_CHARS: usize = 255;

/// The entity that a topic is of.
pub struct Entity {
    pub domain: String,
    pub object: String,
    /// Whether its unit is published, and no guess.
    pub has_unit: bool,
    /// Why this topic is no target.
    pub objection: Option<&'static str>,
}

struct Address<'t> {
    base: &'t str,
    domain: &'t str,
    object: &'t str,
    /// The topic without its last level, and that level.
    entity: &'t str,
    key: &'t str,
}

impl<'t> Address<'t> {
    fn of(topic: &'t str) -> Option<Self> {
        let (entity, key) = topic.rsplit_once('/')?;
        let (rest, object) = entity.rsplit_once('/')?;
        let (base, domain) = rest.rsplit_once('/')?;
        let is_slug = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_');
        let is_id = domain.chars().chain(object.chars()).all(is_slug);
        is_id.then_some(Self {
            base,
            domain,
            object,
            entity,
            key,
        })
    }
}

#[derive(Default)]
struct Description {
    announced: Announced,
    /// Whether its attributes show a forecast, whatever it has been renamed to.
    is_forecast: bool,
}

/// What the attributes say of each entity, by its topic without the last level.
#[derive(Default)]
pub struct Descriptions(HashMap<String, Description>);

impl Descriptions {
    /// Whether the message is an attribute that describes a state.
    pub fn hear(&mut self, topic: &str, payload: &[u8]) -> bool {
        const KEYS: &str = "friendly_name unit_of_measurement device_class state_class attribution";
        let address = Address::of(topic).filter(|address| names::listed(KEYS, address.key));
        let Some(Address { entity, key, .. }) = address else {
            return false;
        };
        let has_room = self.0.len() < MAX_TOPICS && topic.len() <= MAX_TOPIC_BYTES;
        let text = serde_json::from_slice::<String>(payload).ok();
        let Some(text) = text.filter(|_| has_room || self.0.contains_key(entity)) else {
            return false;
        };
        let text = String::from_iter(text.chars().take(MAX_TEXT_CHARS));
        let description = self.0.entry(entity.to_owned()).or_default();
        let announced = &mut description.announced;
        match key {
            "friendly_name" => announced.name = text,
            "unit_of_measurement" => announced.unit = Some(text).filter(|unit| !unit.is_empty()),
            "device_class" => announced.class = text,
            "state_class" => announced.is_total = text.starts_with("total"),
            // A weather service's present values also credit its forecast.
            _ => description.is_forecast |= roles::is_forecast(&text) && !says("weather", &text),
        }
        true
    }

    /// The bases of Statestreams. ESPHome has the same layout with a device as the base, but it also has a
    /// `status` there, and its sensors' names need not tell their device, so like devices share them.
    fn bases(&self, topics: &BTreeMap<String, Topic>) -> HashSet<String> {
        const NAMES: &str = "homeassistant, home assistant, hass, hassio, ha, statestream, states";
        let addresses = Vec::from_iter(topics.keys().filter_map(|name| Address::of(name)));
        let is_sensor = |address: &Address| address.domain == "sensor" && address.key == "state";
        let (mut base_of, mut like_devices) = (HashMap::new(), HashSet::new());
        for address in addresses.iter().filter(|address| is_sensor(address)) {
            if let Some(other) = base_of.insert(address.object, address.base) {
                like_devices.extend([other, address.base]);
            }
        }
        let is_device = |base: &str| {
            like_devices.contains(base) || topics.contains_key(&format!("{base}/status"))
        };
        let is_streamed = |address: &&Address| {
            let names_device = || address.object.contains('_') && !is_device(address.base);
            self.0.contains_key(address.entity)
                || is_sensor(address) && (says(NAMES, address.base) || names_device())
        };
        let streamed = addresses.iter().filter(is_streamed);
        streamed.map(|address| address.base.to_owned()).collect()
    }

    /// Marks the topics of entities, and describes their states.
    pub fn apply(&mut self, topics: &mut BTreeMap<String, Topic>) {
        for (name, topic) in topics.iter() {
            // The last two are attributes of angd's own entities.
            if let Some(address) = Address::of(name)
                && (topic.solar_series.is_some() || names::listed("issued why", address.key))
                && let Some(description) = self.0.get_mut(address.entity)
            {
                description.is_forecast = true;
            }
        }
        let (bases, in_kilowatts) = (self.bases(topics), devices_in_kilowatts(topics));
        for (name, topic) in topics {
            // A device may publish under the same base, and announce that by discovery.
            let is_announced = |field: &HeardField| field.announced.is_some();
            let is_other = topic.entity.is_none() && topic.fields.iter().any(is_announced);
            let address = Address::of(name).filter(|one| bases.contains(one.base) && !is_other);
            let Some(address) = address else { continue };
            let description = self.0.get(address.entity);
            let objection = match (address.key, &mut topic.fields[..]) {
                ("state", [field]) if field.path.is_empty() => {
                    let is_kilo = in_kilowatts.contains(device(&address));
                    field.announced = describe(address.object, field, description, is_kilo);
                    objection(&address, field, description)
                }
                _ if description.is_some() => Some("an attribute"),
                _ => continue,
            };
            topic.entity = Some(Entity {
                domain: address.domain.to_owned(),
                object: address.object.to_owned(),
                has_unit: description.is_some_and(|one| one.announced.unit.is_some()),
                objection,
            });
        }
    }
}

/// The topic as far as the first word of the object, which the entities of one device share.
fn device<'t>(address: &Address<'t>) -> &'t str {
    let rest = address
        .object
        .find('_')
        .map_or(0, |at| address.object.len() - at);
    &address.entity[..address.entity.len() - rest]
}

/// The devices whose meters of a home's power read too little for watts.
fn devices_in_kilowatts(topics: &BTreeMap<String, Topic>) -> HashSet<String> {
    let mut readings = HashMap::<&str, Vec<f64>>::new();
    for (name, topic) in topics {
        if let Some(address) = Address::of(name).filter(|address| address.key == "state")
            && let Some(field) = topic.fields.first()
            && flows::of(address.object).is_some()
            && guess_unit(address.object, field) == Some("W")
        {
            readings
                .entry(device(&address))
                .or_default()
                .extend(field.number);
        }
    }
    readings.retain(|_, powers| {
        powers.iter().all(|power| power.abs() < MAX_HOME_KILOWATTS)
            && powers.iter().any(|power| power.fract() != 0.0)
    });
    readings.into_keys().map(String::from).collect()
}

/// The unit of a home's meter, by the usual names.
fn guess_unit(object: &str, field: &HeardField) -> Option<&'static str> {
    let last = words(object).pop().unwrap_or_default();
    let stated = ["W", "kW", "Wh", "kWh"]
        .into_iter()
        .find(|unit| unit.to_lowercase() == last);
    let rest = object
        .replace("power_meter", "")
        .replace("energy_meter", "");
    let is_total = says("total, lifetime, yield", &rest) || flows::is_periodic(&rest);
    stated.or(match () {
        () if says("energy, energie", &rest) => Some("kWh"),
        () if says("power, leistung, vermogen", &rest) => Some("W"),
        () if !flows::is_only_flow(object) => None,
        () if is_total => Some("kWh"),
        () if says("load", &rest) || field.tally.falls > 0 => Some("W"),
        () => None,
    })
}

/// What is published of a state, or else what its name tells of a meter.
fn describe(
    object: &str,
    field: &HeardField,
    description: Option<&Description>,
    is_kilo: bool,
) -> Option<Announced> {
    let mut announced = description.map_or_else(Announced::default, |one| one.announced.clone());
    if announced.unit.is_some() {
        return Some(announced);
    }
    let is_water = says("water, wasser, watermeter, wasserzahler", object)
        && says(
            "meter, watermeter, wasserzahler, total, consumption, usage, verbrauch",
            object,
        )
        && !says(
            "flow, rate, active, current, heater, energy, power, temperature",
            object,
        );
    if is_water && field.tally.falls == 0 {
        announced.is_total = true;
    } else if flows::of(object).is_some() {
        let unit = guess_unit(object, field)?;
        let unit = if unit == "W" && is_kilo { "kW" } else { unit };
        (announced.unit, announced.is_total) = (Some(unit.into()), unit.ends_with('h'));
    } else if description.is_none() {
        return None;
    }
    Some(announced)
}

fn objection(
    address: &Address,
    field: &HeardField,
    description: Option<&Description>,
) -> Option<&'static str> {
    // An inverter may be unavailable all night.
    let may_sleep = flows::of(address.object) == Some(Flow::Solar);
    if description.is_some_and(|one| one.is_forecast) {
        Some(names::FORECAST)
    } else if address.domain != "sensor" {
        Some("not a sensor")
    } else if says(
        "target, setpoint, set point, soll, solltemperatur",
        address.object,
    ) {
        Some(names::SETTING)
    } else if says("cost, compensation", address.object) {
        names::objection_to_class("monetary")
    } else {
        (field.number.is_none() && !may_sleep).then_some("no number")
    }
}
