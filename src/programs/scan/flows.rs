//! Which of a home's flows of energy a meter measures, as far as its name makes that certain.

use super::names::{listed, words};
use super::roles::{self, says};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Load,
    /// Import less export.
    NetImport,
    Import,
    Export,
    Solar,
    Charge,
    Discharge,
    Car,
    Diverter,
    /// These two have a sign, on which makers do not agree.
    Grid,
    Battery,
}

impl Flow {
    /// How it counts towards the house's load.
    pub fn sign(self) -> f64 {
        match self {
            Self::Export | Self::Charge | Self::Car | Self::Diverter => -1.0,
            _ => 1.0,
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Load => "the house",
            Self::NetImport | Self::Import | Self::Grid => "from the grid",
            Self::Export => "to the grid",
            Self::Solar => "solar",
            Self::Charge => "into the battery",
            Self::Discharge | Self::Battery => "out of the battery",
            Self::Car | Self::Diverter => "a load that a scheduler moves",
        }
    }
}

const SOLAR: &str =
    "solar, pv, photovoltaic, photovoltaics, photovoltaik, zonnepanelen, balkonkraftwerk";
const PRODUCTION: &str =
    "production, produced, generation, generated, yield, ertrag, erzeugung, opbrengst";
const GRID: &str = "grid, mains, netz, netzbezug, netzeinspeisung, dsmr, site, smart meter, smartmeter, \
    p1 meter, p1 monitor, p1 reader, electricity meter, power meter, stromzahler";
const BATTERY: &str = "battery, batteries, batt, batterie, akku, accu, speicher, storage";
const HOUSE: &str = "house, home, household, haus, hausverbrauch, huis";
const USE: &str = "load, consumption, consumed, usage, use, verbrauch, hausverbrauch, verbruik";
const IMPORT: &str = "import, imported, purchased, bought, bezug, netzbezug, from grid, grid in";
const EXPORT: &str = "export, exported, feed in, feedin, sold, einspeisung, netzeinspeisung, teruglevering, \
    injection, injected, to grid, grid out";
const CHARGE: &str =
    "charge, charging, charged, laden, ladung, ladeleistung, battery in, to battery";
const DISCHARGE: &str = "discharge, discharging, discharged, entladen, entladung, entladeleistung, \
    battery out, from battery";
const PERIODS: &str =
    "today, daily, day, heute, hourly, week, weekly, month, monthly, year, yearly, session";
/// Words that say how a thing is measured, and not whose it is.
const MEASURES: &str = "power energy leistung energie vermogen w kw wh kwh total lifetime current now active \
    real instant ac dc input output meter sensor this s my whole of from to in out net";
/// Systems that meter a whole home.
const SYSTEMS: &str = "inverter wechselrichter solaredge envoy enphase fronius solarnet sma huawei growatt \
    goodwe solax solis sungrow deye sunsynk foxess givtcp givenergy sofar kostal victron sonnen senec \
    powerwall sigen hoymiles opendtu evcc myenergi solarlog autarco imeon apsystems";

fn is_in(phrases: &str, word: &str) -> bool {
    phrases.split(", ").any(|phrase| phrase == word)
}

fn own_words(name: &str) -> Vec<String> {
    let lists = [
        SOLAR, PRODUCTION, GRID, BATTERY, HOUSE, USE, IMPORT, EXPORT, CHARGE, DISCHARGE, PERIODS,
    ];
    let mut own = words(name);
    own.retain(|word| !listed(MEASURES, word) && !lists.iter().any(|list| is_in(list, word)));
    own
}

/// The words that tell whose meter it is: `garage` of `garage_pv_energy_today`.
pub fn owner(name: &str) -> String {
    own_words(name).join(" ")
}

/// Whether the name starts with that of a system.
pub fn is_of_system(name: &str) -> bool {
    own_words(name)
        .first()
        .is_some_and(|word| listed(SYSTEMS, word))
}

/// Whether it says nothing beside the flow, a system and its model or serial number.
pub fn is_only_flow(name: &str) -> bool {
    let is_number = |word: &str| word.contains(|c: char| c.is_ascii_digit());
    own_words(name)
        .iter()
        .all(|word| listed(SYSTEMS, word) || is_number(word))
}

/// Whether it is a total that starts again from zero.
pub fn is_periodic(name: &str) -> bool {
    says(PERIODS, name)
}

/// Whether it is for one phase, tariff or string of panels.
pub fn is_part(name: &str) -> bool {
    let is_numbered = |word: &String| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        word.len() == letters.len() + 1 && listed("l t pv mppt string ch phase tariff", letters)
    };
    words(name).iter().any(is_numbered)
        || says(
            "phase, tariff, tarif, mppt, string, peak, offpeak, pv 1, pv 2, pv 3, pv 4, of p1, of p2, from p1, from p2",
            name,
        )
}

/// Whether a load's name says that chargers and diverters are not in it, or its system leaves them out.
pub fn is_without_scheduled(name: &str) -> bool {
    says(
        "without, excl, excluding, minus, no var, ohne, evcc, myenergi",
        name,
    )
}

pub fn is_of_grid(name: &str) -> bool {
    says(GRID, name)
}

/// Whether it is a limit, a statistic or a share, or of something that is not wired to the house.
fn is_no_flow(name: &str) -> bool {
    const WORDS: &str = "reactive, apparent, factor, max, maximum, min, minimum, limit, capacity, rated, \
        nominal, remaining, available, stored, surplus, excess, average, avg, mean, demand, self, direct, loss, \
        losses, backup, eps, essential, yesterday, last, previous, radiation, irradiance, thermal, gas, \
        phone, iphone, pixel, galaxy, tablet, ipad, laptop, ups";
    let subjects = [SOLAR, GRID, BATTERY, HOUSE]
        .into_iter()
        .filter(|one| says(one, name));
    says(WORDS, name) || says("to, from", name) && subjects.count() > 1
}

fn of_grid(name: &str) -> Flow {
    let is_import = says(IMPORT, name) || says("consumption, consumed", name);
    let is_export = says(EXPORT, name) || says("production, produced, return, returned", name);
    match (is_import, is_export) {
        (true, false) if says("net", name) => Flow::NetImport,
        (true, false) => Flow::Import,
        (false, true) if !says("net", name) => Flow::Export,
        // The P1 port of a smart meter counts what is drawn as positive.
        (false, false) if says("p1 meter", name) => Flow::NetImport,
        _ => Flow::Grid,
    }
}

fn is_load(name: &str) -> bool {
    const OTHER_HOUSES: &str =
        "guest, pool, green, garden, tree, summer, boat, hen, office, theater, cinema";
    let is_house = says(HOUSE, name) && !says(OTHER_HOUSES, name);
    let says_load = says(
        "house load, house consumption, home load, home consumption, hausverbrauch",
        name,
    );
    let is_use = says(USE, name) && (is_of_system(name) || says("load", name));
    let is_use = is_use || is_house && !says(PRODUCTION, name) && !says(SOLAR, name);
    is_house && says_load || is_use && is_only_flow(name) || says("power load no var", name)
}

pub fn of(name: &str) -> Option<Flow> {
    // evcc also meters the rest of the home.
    let is_of_home = [GRID, SOLAR, PRODUCTION, BATTERY, HOUSE]
        .iter()
        .any(|one| says(one, name));
    let is_scheduled = roles::is_scheduled(name) && !(is_without_scheduled(name) && is_of_home);
    let is_traded = says(IMPORT, name)
        || says(EXPORT, name)
        || says("net consumption, net power consumption", name);
    let is_stored =
        says(BATTERY, name) || (says(CHARGE, name) || says(DISCHARGE, name)) && is_of_system(name);
    Some(match () {
        () if is_no_flow(name) || roles::is_heat_pump(name) => return None,
        // A charger may have clamps on other cables, and a car has a battery.
        () if is_scheduled
            && [GRID, SOLAR, PRODUCTION, BATTERY]
                .iter()
                .any(|one| says(one, name)) =>
        {
            return None;
        }
        () if is_scheduled && says("eddi, diverter", name) => Flow::Diverter,
        () if is_scheduled => Flow::Car,
        () if is_stored => match (says(CHARGE, name), says(DISCHARGE, name)) {
            (true, false) => Flow::Charge,
            (false, true) => Flow::Discharge,
            _ => Flow::Battery,
        },
        () if says("solar import, solar export, load import, load export", name) => return None,
        () if is_of_grid(name) || is_traded && is_only_flow(&name.replace("feed", "")) => {
            of_grid(name)
        }
        () if is_load(name) => Flow::Load,
        () if says(USE, name) || is_traded => return None,
        () if says(SOLAR, name) || says("pv1, pv2, pv3, pv4", name) => Flow::Solar,
        () if says(PRODUCTION, name) && is_of_system(name) => Flow::Solar,
        // These have no battery behind them, or report it apart.
        () if says("solaredge, hoymiles, opendtu", name) && is_only_flow(name) => Flow::Solar,
        () if says("inverter input power", name) => Flow::Solar,
        () => return None,
    })
}
