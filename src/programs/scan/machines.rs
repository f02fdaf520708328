//! The machines that are worth a watch, and the weather that a heat pump's depends on.

use std::collections::BTreeMap;

use super::fold::HeardSeries;
use super::names::{any_listed, listed, words};
use super::purpose::Proposal;
use super::survey::Survey;
use super::{flows, roles};

/// Things whose failure costs something.
const MACHINES: [&str; 16] = [
    "freezer",
    "fridge",
    "refrigerator",
    "gefrier",
    "kühlschrank",
    "tiefkühl",
    "vriezer",
    "koelkast",
    "pump",
    "pomp",
    "compressor",
    "kompressor",
    "motor",
    "boiler",
    "machine",
    "chiller",
];

fn is_machine(word: &str) -> bool {
    MACHINES.iter().any(|one| word.contains(one))
}

impl HeardSeries<'_> {
    fn is_of_heat_pump(&self) -> bool {
        let is_appliance = any_listed("dryer tumble trockner droger", &self.words());
        roles::is_heat_pump(&self.all_names()) && !is_appliance
    }

    fn is_outdoor_temperature(&self) -> bool {
        let is_other = |word: &String| is_machine(word) || listed("pool water soil car", word);
        let is_air = self.is_of_heat_pump() || !self.words().iter().any(is_other);
        self.is_temperature() && roles::is_outdoor(&self.all_names()) && is_air
    }

    pub fn is_of_machine(&self) -> bool {
        let measures =
            "temperature temp tc tf power apower current flow pressure vibration rpm speed level";
        (self.words().iter().any(|word| is_machine(word)) || self.is_of_heat_pump())
            && !self.is_counter()
            && !self.is_outdoor_temperature()
            && (self.called().has(measures) || listed(measures, self.class()))
    }

    /// What tells its machine from others. An entity's id starts with its device's name, which ends with
    /// the word for the machine, and perhaps a number.
    pub fn machine(&self) -> String {
        let Some(entity) = self.entity() else {
            return self.device();
        };
        let all = words(&entity.object);
        let is_whole = |count: &usize| match self.is_of_heat_pump() {
            true => roles::is_heat_pump(&all[..*count].join(" ")),
            false => is_machine(&all[count - 1]),
        };
        let Some(count) = (1..=all.len()).find(is_whole) else {
            return self.device();
        };
        let is_number = |word: &String| word.parse::<u8>().is_ok();
        all[..count + usize::from(all.get(count).is_some_and(is_number))].join(" ")
    }
}

/// A thermometer's reading, or else that of a weather entity.
fn outdoor_temperature<'a>(survey: &'a Survey, all: &[HeardSeries<'a>]) -> Option<HeardSeries<'a>> {
    let is_alone = |series: &HeardSeries| series.topic.senders(series.name).is_none();
    let mut measured = all.iter().copied().filter(is_alone);
    let reported = survey.topics.iter().find_map(|(name, topic)| {
        let (entity, field) = (topic.entity.as_ref()?, topic.fields.first()?);
        let is_it = entity.domain == "weather" && name.ends_with("/temperature");
        (is_it && field.number.is_some()).then_some(HeardSeries { name, topic, field })
    });
    measured
        .find(HeardSeries::is_outdoor_temperature)
        .or(reported)
}

/// A watch for each machine, with heat pumps first.
pub fn watches<'a>(survey: &'a Survey, all: &[HeardSeries<'a>]) -> Vec<Proposal<'a>> {
    let mut machines = BTreeMap::<String, Vec<HeardSeries>>::new();
    for series in all.iter().filter(|series| series.is_of_machine()) {
        machines.entry(series.machine()).or_default().push(*series);
    }
    // A heat pump that tells no power is watched by its meter.
    let is_power = |series: &HeardSeries| series.to_kilowatts().is_some();
    let is_meter = |one: &&HeardSeries| one.is_counter() && is_power(one) && one.is_of_heat_pump();
    let mut meters = Vec::from_iter(all.iter().filter(is_meter));
    meters.sort_by_cached_key(|meter| flows::is_periodic(&meter.all_names()));
    for meter in meters {
        let watched = machines.entry(meter.machine()).or_default();
        if !watched.iter().any(is_power) {
            watched.push(*meter);
        }
    }
    let outdoor = outdoor_temperature(survey, all);
    let watch = |watched: Vec<HeardSeries<'a>>| match outdoor {
        Some(outdoor) if watched[0].is_of_heat_pump() => Proposal::HeatPump(watched, outdoor),
        _ => Proposal::Machine(watched),
    };
    let mut watches = Vec::from_iter(machines.into_values().map(watch));
    watches.sort_by_key(|watch| matches!(watch, Proposal::Machine(_)));
    watches
}
