//! A home's solar sources and its load, among the entities of a Statestream.

use std::collections::BTreeMap;
use std::ops::Range;

use super::flows::{self, Flow};
use super::fold::HeardSeries;
use super::purpose::is_same;
use super::roles::{is_scheduled, says};
use super::survey::Survey;
use super::tuning::MAINS_VOLTS;

pub struct Home<'a> {
    pub load: Option<Load<'a>>,
    pub solar: Vec<HeardSeries<'a>>,
    /// The grid's meter, if the load cannot be told.
    pub grid: Option<HeardSeries<'a>>,
}

pub struct Load<'a> {
    /// All are powers, or all are totals. The first is of the house or of the grid.
    pub terms: Vec<(Flow, HeardSeries<'a>)>,
    /// A value that keeps changing. Only the main value of a sum gives readings, and an import stays at
    /// zero for as long as the sun or a battery supplies the house.
    pub pace: Option<HeardSeries<'a>>,
}

#[derive(Clone, Copy)]
struct Meter<'a> {
    flow: Flow,
    /// Its entity's id, or its friendly name if only that tells the flow.
    name: &'a str,
    series: HeardSeries<'a>,
}

impl<'a> Meter<'a> {
    fn of(series: HeardSeries<'a>) -> Option<Self> {
        series.to_kilowatts()?;
        let friendly = series.announced().map_or("", |one| &one.name);
        let (flow, name) = [series.entity()?.object.as_str(), friendly]
            .into_iter()
            .filter_map(|name| Some((flows::of(name)?, name)))
            .min_by_key(|(flow, _)| matches!(flow, Flow::Grid | Flow::Battery))?;
        // A negative reading shows that it has a sign after all.
        let flow = match (flow, series.field.number.is_some_and(|number| number < 0.0)) {
            (Flow::Load, true) => return None,
            (Flow::Import, true) => Flow::NetImport,
            (Flow::Export, true) => Flow::Grid,
            (Flow::Charge | Flow::Discharge, true) => Flow::Battery,
            _ => flow,
        };
        Some(Self { flow, name, series })
    }

    /// Whether it is a total whose latest reading is a whole tenth of a kWh.
    fn is_coarse(&self) -> bool {
        let kilowatt_hours = self.series.field.number.zip(self.series.to_kilowatts());
        let tenths = kilowatt_hours.map(|(total, scale)| 10.0 * total * scale);
        self.series.is_counter()
            && tenths.is_some_and(|tenths| (tenths - tenths.round()).abs() < 1e-6)
    }

    /// The lower, the better it stands for its flow. A power that is sent on change has all that happened,
    /// and a total moves in steps. A car also charges away from home.
    fn rank(&self) -> impl Ord + use<> {
        let is_second_best = match self.flow {
            Flow::Load => !flows::is_without_scheduled(self.name),
            _ => says("dc, car, vehicle", self.name),
        };
        let kind = (self.series.is_counter(), flows::is_periodic(self.name));
        let is_silent = self.series.field.number.is_none();
        (kind, is_second_best, is_silent, self.name.len())
    }
}

/// The meters of each solar source, best first, by its owner.
type Sources<'a> = BTreeMap<String, Vec<Meter<'a>>>;

/// Whether a source is a panel's own inverter beside a meter of them all, or one of the numbered inputs of
/// a source. Home Assistant numbers a second device of the same name too, but never the first.
fn is_within_another(owner: &str, owners: &[String]) -> bool {
    const SERIAL_DIGITS: usize = 6;
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let is_panel = |owner: &str| {
        let serial = owner.strip_prefix("inverter ");
        serial.is_some_and(|serial| serial.len() >= SERIAL_DIGITS && is_number(serial))
    };
    let (whole, last) = owner.rsplit_once(' ').unwrap_or(("", owner));
    let has = |name: &str| owners.iter().any(|owner| owner == name.trim());
    is_panel(owner) && !owners.iter().all(|owner| is_panel(owner))
        || !last.is_empty() && is_number(last) && has(whole) && has(&format!("{whole} 1"))
}

fn solar_sources<'a>(meters: &[Meter<'a>]) -> Sources<'a> {
    let solar = || meters.iter().filter(|meter| meter.flow == Flow::Solar);
    // Strings of panels are sources only if nothing meters them together.
    let has_whole = solar().any(|meter| !flows::is_part(meter.name));
    let mut sources = Sources::new();
    for meter in solar().filter(|meter| flows::is_part(meter.name) != has_whole) {
        sources
            .entry(flows::owner(meter.name))
            .or_default()
            .push(*meter);
    }
    let owners = Vec::from_iter(sources.keys().cloned());
    sources.retain(|owner, _| !is_within_another(owner, &owners));
    // Beside one inverter, a meter of nobody's is made from that inverter's.
    if sources.len() == 2
        && sources.keys().any(|owner| flows::is_of_system(owner))
        && let Some(nameless) = sources.remove("")
    {
        for source in sources.values_mut() {
            source.extend(&nameless);
            source.sort_by_cached_key(Meter::rank);
        }
    }
    // Beside several sources, it is their sum.
    if sources.len() > 2 {
        sources.remove("");
    }
    sources
}

/// The terms of the load in powers or in totals, unless one is lacking: a partial sum would be wrong.
fn terms<'a>(meters: &[Meter<'a>], solar: &Sources<'a>, in_totals: bool) -> Option<Vec<Meter<'a>>> {
    let is_of_kind = |meter: &&Meter| meter.series.is_counter() == in_totals;
    let best = |flow| {
        let is_it = |meter: &&Meter| meter.flow == flow && !flows::is_part(meter.name);
        meters.iter().filter(is_of_kind).find(is_it).copied()
    };
    let has = |flows: &[Flow]| meters.iter().any(|meter| flows.contains(&meter.flow));
    let mut terms = Vec::new();
    if has(&[Flow::Load]) {
        terms.push(best(Flow::Load)?);
    } else {
        let net = best(Flow::NetImport).filter(|_| !in_totals);
        terms.push(net.or(best(Flow::Import))?);
        if net.is_none() && !solar.is_empty() {
            terms.push(best(Flow::Export)?);
        }
        for source in solar.values() {
            terms.push(*source.iter().find(is_of_kind)?);
        }
        if has(&[Flow::Charge, Flow::Discharge, Flow::Battery]) {
            terms.extend([best(Flow::Charge)?, best(Flow::Discharge)?]);
        }
        // What has been exported came from a source, which may not have been heard.
        let exports = |meter: &Meter| match meter.flow {
            Flow::Export => meter.series.field.number > Some(0.0),
            Flow::NetImport => meter.series.field.number < Some(0.0),
            _ => false,
        };
        if solar.is_empty() && meters.iter().any(exports) {
            return None;
        }
    }
    // One of each, since a charger, its car and its scheduler all report the same power.
    if !flows::is_without_scheduled(terms[0].name) || terms[0].flow != Flow::Load {
        terms.extend([Flow::Car, Flow::Diverter].into_iter().filter_map(best));
    }
    Some(terms)
}

/// A value of the grid that never rests: its power with either sign, or else its voltage or frequency.
fn pace<'a>(survey: &'a Survey, meters: &[Meter<'a>]) -> Option<HeardSeries<'a>> {
    const MAY_REST: &str = "dc, pv, pv1, pv2, mppt, string, solar, battery";
    let is_signed = |meter: &&Meter| meter.flow == Flow::Grid && !meter.series.is_counter();
    let signed = meters.iter().find(is_signed).map(|meter| meter.series);
    let supply = survey.topics.iter().filter_map(|(name, topic)| {
        let (entity, field) = (topic.entity.as_ref()?, topic.fields.first()?);
        let reads = |range: Range<f64>| field.number.is_some_and(|number| range.contains(&number));
        let is_supply = says("voltage", &entity.object) && reads(MAINS_VOLTS)
            || says("frequency", &entity.object) && flows::is_of_grid(&entity.object);
        let is_supply =
            is_supply && !says(MAY_REST, &entity.object) && !is_scheduled(&entity.object);
        // One that changed during the scan is no setting, and no count of sags.
        let is_live = entity.objection.is_none() && field.tally.rises + field.tally.falls > 0;
        (is_supply && is_live).then_some(HeardSeries { name, topic, field })
    });
    signed.or(supply.max_by_key(|series| series.topic.live))
}

fn load<'a>(survey: &'a Survey, meters: &[Meter<'a>], solar: &Sources<'a>) -> Option<Load<'a>> {
    let terms = terms(meters, solar, false).or_else(|| terms(meters, solar, true))?;
    let has = |flows: &[Flow]| terms.iter().any(|term| flows.contains(&term.flow));
    // The difference of totals that move in coarse steps falls and rises, like a meter that is being reset.
    let coarse = terms.iter().filter(|term| term.is_coarse()).count();
    if has(&[Flow::Export, Flow::Charge, Flow::Car, Flow::Diverter]) && 2 * coarse > terms.len() {
        return None;
    }
    let may_pause = terms[0].flow == Flow::Import && has(&[Flow::Solar, Flow::Discharge]);
    Some(Load {
        pace: if may_pause {
            Some(pace(survey, meters)?)
        } else {
            None
        },
        terms: terms.iter().map(|one| (one.flow, one.series)).collect(),
    })
}

/// Takes the series that get a curve of their own.
pub fn find<'a>(survey: &'a Survey, all: &mut Vec<HeardSeries<'a>>) -> Home<'a> {
    let mut meters = Vec::from_iter(all.iter().copied().filter_map(Meter::of));
    meters.sort_by_cached_key(Meter::rank);
    meters.retain(|meter| meter.flow != Flow::Load || !flows::is_part(meter.name));
    let sources = solar_sources(&meters);
    let load = load(survey, &meters, &sources);
    let is_grid = |meter: &&Meter| {
        matches!(meter.flow, Flow::NetImport | Flow::Import | Flow::Grid)
            && !flows::is_part(meter.name)
    };
    let grid = meters.iter().find(is_grid).filter(|_| load.is_none());
    let home = Home {
        grid: grid.map(|meter| meter.series),
        solar: sources.values().map(|source| source[0].series).collect(),
        load,
    };
    let sole = home.load.as_ref().filter(|load| load.terms.len() == 1);
    let mut taken = Vec::from_iter(sole.map(|load| load.terms[0].1));
    taken.extend(home.solar.iter().chain(&home.grid));
    all.retain(|series| !taken.iter().any(|one| is_same(one, series)));
    home
}
