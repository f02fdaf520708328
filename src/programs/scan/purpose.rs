//! What a person would want of each value: tomorrow's curve, an alarm, or the next hour.

use std::collections::BTreeMap;

use angd_core::topic::Filter;

use super::flows::{self, Flow};
use super::fold::{HeardSeries, SeriesFamily, families};
use super::home::{self, Load};
use super::machines;
use super::names::{any_listed, listed, words};
use super::solar_service::{self, SolarSeries};
use super::survey::Survey;
use super::tuning::{MAX_AIR_CELSIUS, RISES_PER_FALL};

/// In the order of their usefulness.
pub enum Proposal<'a> {
    Load(Load<'a>),
    /// With a solar service's forecast of it, and the topic of that.
    Solar(SeriesFamily<'a>, Option<(&'a str, &'a SolarSeries)>),
    Curve(SeriesFamily<'a>),
    /// A heat pump's values, and the outdoor temperature.
    HeatPump(Vec<HeardSeries<'a>>, HeardSeries<'a>),
    /// One machine's values.
    Machine(Vec<HeardSeries<'a>>),
    Water(SeriesFamily<'a>),
    Room(SeriesFamily<'a>),
    Other(SeriesFamily<'a>),
}

impl Proposal<'_> {
    /// Whether Home Assistant's Energy dashboard tells the same, and better.
    pub fn is_of_energy_or_water(&self) -> bool {
        matches!(
            self,
            Self::Load(_) | Self::Solar(..) | Self::Curve(_) | Self::Water(_)
        )
    }
}

impl HeardSeries<'_> {
    pub fn class(&self) -> &str {
        self.announced().map_or("", |one| &one.class)
    }

    pub fn all_names(&self) -> String {
        self.topic.all_names(self.name, self.field)
    }

    pub fn words(&self) -> Vec<String> {
        words(&self.all_names())
    }

    pub fn device(&self) -> String {
        match self.entity() {
            Some(entity) => flows::owner(&entity.object),
            None => (self.announced_device()).unwrap_or_else(|| self.device_levels().join("/")),
        }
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

    /// An entity for the rate at which water is drawn, and not that of a heating's circuit.
    fn is_water_flow(&self) -> bool {
        let is_rate = self.class() == "volume_flow_rate" || self.called().has("flow");
        let is_rate = is_rate && !self.is_temperature() && !self.is_of_machine();
        self.entity().is_some() && is_rate && any_listed("water wasser", &self.words())
    }

    pub fn is_temperature(&self) -> bool {
        listed("°C °F", self.unit().unwrap_or("-")) || self.called().has("temperature temp")
    }

    fn is_of_room(&self) -> bool {
        let is_other = self.called().has("dew dewpoint cpu internal esp32")
            || any_listed("cpu esp32 switch", &self.words())
            || self.entity().is_some() && self.called().has("device processor inverter battery");
        let is_mild =
            self.unit() != Some("°C") || self.field.number.is_none_or(|c| c < MAX_AIR_CELSIUS);
        let is_air = listed("°C °F", self.unit().unwrap_or("-"))
            || self.class() == "carbon_dioxide"
            || self.called().has("co2");
        is_air && is_mild && !is_other
    }
}

pub fn is_same(a: &HeardSeries, b: &HeardSeries) -> bool {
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

/// Takes the water meters. Of a meter's entities only one is taken: its whole total if it has one.
fn water<'a>(all: &mut Vec<HeardSeries<'a>>) -> Vec<SeriesFamily<'a>> {
    let is_entity = |series: &&HeardSeries| series.entity().is_some();
    let entities = || all.iter().filter(is_entity).copied();
    let mut meters = Vec::from_iter(entities().filter(HeardSeries::is_water));
    if meters.is_empty() {
        meters.extend(entities().filter(HeardSeries::is_water_flow));
    }
    meters.sort_by_cached_key(|series| (series.device(), flows::is_periodic(series.name)));
    meters.dedup_by_key(|series| series.device());
    let is_taken = |series: &mut HeardSeries| match series.entity() {
        Some(_) => meters.iter().any(|meter| is_same(meter, series)),
        None => series.is_water(),
    };
    families(all.extract_if(.., is_taken).collect())
}

/// The curves of the solar sources and of other devices. A service's forecast is for the whole roof, so
/// it goes only with a sole source.
fn solar_and_others<'a>(
    survey: &'a Survey,
    solar: Vec<HeardSeries<'a>>,
    mut others: Vec<SeriesFamily<'a>>,
) -> impl Iterator<Item = Proposal<'a>> {
    let is_solar = |series: &HeardSeries| flows::of(&series.all_names()) == Some(Flow::Solar);
    let mut solar = families(solar);
    solar.extend(others.extract_if(.., |family| family.members.iter().all(is_solar)));
    let sources: usize = solar.iter().map(|family| family.members.len()).sum();
    let forecast = solar_service::best(survey).filter(|_| sources == 1);
    let solar = solar
        .into_iter()
        .map(move |one| Proposal::Solar(one, forecast));
    solar.chain(others.into_iter().map(Proposal::Curve))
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
    let machines = machines::watches(survey, &all);
    let home = home::find(survey, &mut all);
    // A home has dozens of entities with a power, whose curves would leave no room for a watch.
    let entities = Vec::from_iter(all.extract_if(.., |series| series.entity().is_some()));
    let mut devices = curves(&mut all);
    devices.extend(home.grid.map(SeriesFamily::alone));
    let mut proposals = Vec::from_iter(home.load.map(Proposal::Load));
    proposals.extend(solar_and_others(survey, home.solar, devices));
    all.extend(entities);
    let appliances = match proposals.is_empty() {
        true => curves(&mut all),
        false => Vec::new(),
    };
    all.retain(|series| !series.is_of_machine());
    let water = water(&mut all);
    let rooms = families(all.extract_if(.., |series| series.is_of_room()).collect());
    let mut others = families(all);
    others.sort_by_cached_key(|family| {
        let name = family.members[0].called();
        let is_unfamiliar = !name.is_quantity() && !name.is_meter();
        (is_unfamiliar, family.filter.clone())
    });
    proposals.extend(machines);
    proposals.extend(water.into_iter().map(Proposal::Water));
    proposals.extend(appliances.into_iter().map(Proposal::Curve));
    proposals.extend(rooms.into_iter().map(Proposal::Room));
    proposals.extend(others.into_iter().map(Proposal::Other));
    proposals
}
