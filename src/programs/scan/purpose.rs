//! What a person would want of each value: tomorrow's curve, an alarm, or the next hour.

use std::collections::BTreeMap;

use angd_core::topic::Filter;

use super::fold::{HeardSeries, SeriesFamily, families};
use super::names::{listed, words};
use super::survey::Survey;

/// Things whose failure costs something.
const MACHINES: [&str; 14] = [
    "freezer",
    "fridge",
    "refrigerator",
    "gefrier",
    "kühlschrank",
    "vriezer",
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
        self.field.announced.as_ref().map_or("", |one| &one.class)
    }

    /// All that is said of it: in its topic, its field and its announcement.
    fn words(&self) -> Vec<String> {
        let announced = self
            .field
            .announced
            .as_ref()
            .map(|one| format!("{} {}", one.device, one.name));
        words(&format!(
            "{} {} {}",
            self.name,
            self.field.path,
            announced.unwrap_or_default()
        ))
    }

    fn device(&self) -> String {
        let announced = self
            .field
            .announced
            .as_ref()
            .map(|one| one.device.clone())
            .filter(|device| !device.is_empty());
        let own_levels = self.called().level.unwrap_or(usize::MAX).max(1);
        announced.unwrap_or_else(|| {
            self.name
                .split('/')
                .take(own_levels)
                .collect::<Vec<_>>()
                .join("/")
        })
    }

    pub fn is_counter(&self) -> bool {
        let (name, tally) = (self.called(), self.field.tally);
        match (&self.field.announced, name.is_meter()) {
            (Some(announced), is_meter) => {
                announced.is_total || is_meter && listed("energy water gas", &announced.class)
            }
            // Several senders' totals are mixed on one topic, and seem to fall.
            (_, true) => 10 * tally.falls <= tally.rises || self.topic.senders(self.name).is_some(),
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
        let rank = match (
            name.has("returned ret export exported out produced"),
            is_part,
            self.is_counter(),
        ) {
            (true, ..) => 4,
            (_, false, true) => 0,
            (_, false, false) => 1,
            (_, true, is_counter) => 3 - u8::from(is_counter),
        };
        Some((rank, self.field.path.len()))
    }

    fn is_water(&self) -> bool {
        let says_water = self.class() == "water"
            || self
                .words()
                .iter()
                .any(|word| word.starts_with("water") || word.starts_with("wasser"));
        says_water && self.is_counter() && self.to_kilowatts().is_none()
    }

    fn is_of_machine(&self) -> bool {
        let is_machine = self
            .words()
            .iter()
            .any(|word| MACHINES.iter().any(|machine| word.contains(machine)));
        let measures =
            "temperature temp tc tf power apower current flow pressure vibration rpm speed level";
        is_machine
            && !self.is_counter()
            && (self.called().has(measures) || listed(measures, self.class()))
    }

    fn is_of_room(&self) -> bool {
        let is_other = self.called().has("dew dewpoint cpu internal esp32")
            || self
                .words()
                .iter()
                .any(|word| listed("cpu esp32 switch", word));
        let is_mild = self
            .field
            .number
            .is_none_or(|value| self.unit() != Some("°C") || value < 45.0);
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
    let seconds: Vec<&HeardSeries> = all
        .iter()
        .filter(|series| series.rank().is_some())
        .collect();
    let split = |family: SeriesFamily<'a>| {
        let (filter, path) = (Filter::new(&family.filter), &family.members[0].field.path);
        let is_second = |other: &&HeardSeries| {
            other.field.path == *path
                && filter
                    .iter()
                    .any(|filter| filter.captures(other.name).is_some())
        };
        match seconds.iter().any(is_second) {
            true => family
                .members
                .iter()
                .map(|one| SeriesFamily {
                    filter: one.name.to_owned(),
                    members: vec![*one],
                })
                .collect(),
            false => vec![family],
        }
    };
    chosen.into_iter().flat_map(split).collect()
}

pub fn proposals(survey: &Survey) -> Vec<Proposal<'_>> {
    let all = survey.topics.iter().flat_map(|(name, topic)| {
        topic
            .fields
            .iter()
            .map(move |field| HeardSeries { name, topic, field })
    });
    let is_worth_it = |&HeardSeries { name, topic, field }: &HeardSeries| {
        topic.objection(name, field).is_none()
            && topic
                .senders(name)
                .is_none_or(|(fields, _)| !fields.contains(&field.path.as_str()))
    };
    let mut all: Vec<HeardSeries> = all.filter(is_worth_it).collect();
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
        (
            !name.is_quantity() && !name.is_meter(),
            family.filter.clone(),
        )
    });
    proposals.extend(machines.into_values().map(Proposal::Machine));
    proposals.extend(water.into_iter().map(Proposal::Water));
    proposals.extend(rooms.into_iter().map(Proposal::Room));
    proposals.extend(others.into_iter().map(Proposal::Other));
    proposals
}
