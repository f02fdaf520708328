//! What a person would want of each value: tomorrow's curve, an alarm, or the next hour.

use std::collections::BTreeMap;

use angd_core::topic::Filter;

use super::fold::{HeardSeries, SeriesFamily, families};
use super::names::{any_listed, listed, words};
use super::survey::Survey;
use super::tuning::{MAX_AIR_CELSIUS, RISES_PER_FALL};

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

/// In the order of their usefulness.
pub enum Proposal<'a> {
    Curve(SeriesFamily<'a>),
    /// One machine's values.
    Machine(Vec<HeardSeries<'a>>),
    Water(SeriesFamily<'a>),
    Room(SeriesFamily<'a>),
    Other(SeriesFamily<'a>),
}

impl HeardSeries<'_> {
    fn class(&self) -> &str {
        self.announced().map_or("", |one| &one.class)
    }

    /// All that is said of it: in its topic, its field and its announcement.
    pub fn words(&self) -> Vec<String> {
        let mut parts = vec![self.name, &self.field.path];
        if let Some(announced) = self.announced() {
            parts.extend([announced.device.as_str(), &announced.name]);
        }
        words(&parts.join(" "))
    }

    fn device(&self) -> String {
        let by_topic = || self.device_levels().join("/");
        self.announced_device().unwrap_or_else(by_topic)
    }

    pub fn is_counter(&self) -> bool {
        let (name, tally) = (self.called(), self.field.tally);
        match (&self.field.announced, name.is_meter()) {
            (Some(announced), is_meter) => {
                announced.is_total || is_meter && listed("energy water gas", &announced.class)
            }
            // Several senders' totals are mixed on one topic, and seem to fall.
            (_, true) => {
                RISES_PER_FALL * tally.falls <= tally.rises
                    || self.topic.senders(self.name).is_some()
            }
            _ => name.may_be_meter() && tally.rises > 1 && tally.falls == 0,
        }
    }

    /// What its values, or a meter's rate, are multiplied by to give kW.
    pub fn to_kilowatts(self) -> Option<f64> {
        match (self.unit()?, self.is_counter()) {
            ("kWh", true) | ("kW", false) => Some(1.0),
            ("Wh", true) | ("W", false) => Some(0.001),
            ("MWh", true) | ("MW", false) => Some(1000.0),
            _ => None,
        }
    }

    /// Among a device's values of power: the lower, the better it stands for the whole device. A total has
    /// all that happened between two reports.
    fn rank(&self) -> Option<(u8, usize)> {
        self.to_kilowatts()?;
        let name = self.called();
        let is_part = name.words.iter().any(|word| {
            word.contains(|c: char| c.is_ascii_digit())
                || listed("a b c phase tariff today daily day yesterday", word)
        });
        let is_export = name.has("returned ret export exported out produced");
        let rank = match (is_export, is_part, self.is_counter()) {
            (true, ..) => 4,
            (_, false, true) => 0,
            (_, false, false) => 1,
            (_, true, is_counter) => 3 - u8::from(is_counter),
        };
        Some((rank, self.field.path.len()))
    }

    fn is_water(&self) -> bool {
        let is_water = |word: &String| word.starts_with("water") || word.starts_with("wasser");
        let says_water = self.class() == "water" || self.words().iter().any(is_water);
        says_water && self.is_counter() && self.to_kilowatts().is_none()
    }

    fn is_of_machine(&self) -> bool {
        let is_machine = |word: &String| MACHINES.iter().any(|one| word.contains(one));
        let measures =
            "temperature temp tc tf power apower current flow pressure vibration rpm speed level";
        self.words().iter().any(is_machine)
            && !self.is_counter()
            && (self.called().has(measures) || listed(measures, self.class()))
    }

    fn is_of_room(&self) -> bool {
        let is_other = self.called().has("dew dewpoint cpu internal esp32")
            || any_listed("cpu esp32 switch", &self.words());
        let is_mild =
            self.unit() != Some("°C") || self.field.number.is_none_or(|c| c < MAX_AIR_CELSIUS);
        let is_air = listed("°C °F", self.unit().unwrap_or("-"))
            || self.class() == "carbon_dioxide"
            || self.called().has("co2");
        is_air && is_mild && !is_other
    }
}

fn is_same(a: &HeardSeries, b: &HeardSeries) -> bool {
    std::ptr::eq(a.field, b.field)
}

/// Takes each device's best value of power. A wildcard must not give a second curve to a device that has a
/// better one.
fn curves<'a>(all: &mut Vec<HeardSeries<'a>>) -> Vec<SeriesFamily<'a>> {
    let mut best = BTreeMap::<String, HeardSeries>::new();
    for series in all.iter().filter(|series| series.rank().is_some()) {
        let known = best.entry(series.device()).or_insert(*series);
        if series.rank() < known.rank() {
            *known = *series;
        }
    }
    let is_best = |series: &mut HeardSeries| {
        best.get(&series.device())
            .is_some_and(|best| is_same(best, series))
    };
    let chosen = families(all.extract_if(.., is_best).collect());
    let seconds = Vec::from_iter(all.iter().filter(|series| series.rank().is_some()));
    let split = |family: SeriesFamily<'a>| {
        let (filter, path) = (Filter::new(&family.filter), &family.members[0].field.path);
        let matches = |topic| filter.iter().any(|filter| filter.captures(topic).is_some());
        let is_second = |other: &&HeardSeries<'a>| other.field.path == *path && matches(other.name);
        match seconds.iter().any(is_second) {
            true => family
                .members
                .into_iter()
                .map(SeriesFamily::alone)
                .collect(),
            false => vec![family],
        }
    };
    chosen.into_iter().flat_map(split).collect()
}

/// The values that are worth a model.
pub fn candidates(survey: &Survey) -> Vec<HeardSeries<'_>> {
    let mut all = Vec::new();
    for (name, topic) in &survey.topics {
        let (senders, _) = topic.senders(name).unwrap_or_default();
        for field in &topic.fields {
            if topic.objection(name, field).is_none() && !senders.contains(&field.path.as_str()) {
                all.push(HeardSeries { name, topic, field });
            }
        }
    }
    all
}

pub fn proposals(survey: &Survey) -> Vec<Proposal<'_>> {
    let mut all = candidates(survey);
    let mut machines = BTreeMap::<String, Vec<HeardSeries>>::new();
    for series in all.iter().filter(|series| series.is_of_machine()) {
        machines.entry(series.device()).or_default().push(*series);
    }
    let mut proposals: Vec<_> = curves(&mut all).into_iter().map(Proposal::Curve).collect();
    all.retain(|series| !series.is_of_machine());
    let water = families(all.extract_if(.., |series| series.is_water()).collect());
    let rooms = families(all.extract_if(.., |series| series.is_of_room()).collect());
    let mut others = families(all);
    others.sort_by_cached_key(|family| {
        let name = family.members[0].called();
        let is_unfamiliar = !name.is_quantity() && !name.is_meter();
        (is_unfamiliar, family.filter.clone())
    });
    proposals.extend(machines.into_values().map(Proposal::Machine));
    proposals.extend(water.into_iter().map(Proposal::Water));
    proposals.extend(rooms.into_iter().map(Proposal::Room));
    proposals.extend(others.into_iter().map(Proposal::Other));
    proposals
}
