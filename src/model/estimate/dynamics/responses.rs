//! The responses that are in use, the inputs as they look through them, and what is kept to find better ones.

use std::collections::{HashMap, VecDeque};

use super::columns;
use super::filter::Filter;
use super::profile::{Bins, Grid};
use super::search::{Finding, Search, TURNS};
use crate::config::Response;
use crate::model::plan::Plan;
use crate::model::sensors::{Cells, Sensors};
use crate::model::status::Following;
use crate::signal::{Cell, source_name};
use crate::stored::{self, Mirror};
use crate::time::{Micros, SECOND};

/// So many labels keep their bins, and the first search is after so many.
const PROFILES: usize = 256;
const FIRST_SEARCH: u64 = 16;
/// Its fleet's responses have to hold from so many on.
const FIRST_TEST: u64 = 5;
/// Once it has them all, a label is kept only this share of the bins' reach after the one before.
const APART: Micros = 64;
/// The most memory that one input's bins take, for one label.
pub const BINS_BYTES: usize = 96 * size_of::<f32>() + size_of::<Bins>();
/// A change must save this share of the error; and this, if it costs most of the history.
const WORTH: [f64; 2] = [0.02, 0.2];

#[derive(Clone, Debug, Default)]
pub struct Dynamics {
    /// The inputs, by which all else is found again after an edit.
    pub(super) names: Vec<String>,
    pub found: Finding,
    /// For each input: its response from the time that its values are known, and the state of its lag.
    pub(super) used: Vec<(Response, Filter)>,
    /// That of the bins; zero until there are any.
    unit: Micros,
    pub(super) profiles: VecDeque<(Micros, Vec<Bins>)>,
    /// How many labels have been kept, at how many it last searched, and how often it has.
    kept: u64,
    searched: (u64, usize),
}
crate::mirror!(Dynamics { found, used, unit, profiles, kept, searched } skip { names });

/// How much later than the estimate's moment an input's value for it is known.
fn behind(plan: &Plan, input: usize) -> Micros {
    plan.model.inputs[input].delay - plan.delay
}

fn stated(plan: &Plan, input: usize) -> Option<Response> {
    let response = plan.model.inputs[input].response?;
    Some(Response {
        dead_time: (response.dead_time - behind(plan, input)).max(0),
        ..response
    })
}

impl Dynamics {
    pub fn new(plan: &Plan) -> Self {
        let inputs = &plan.model.inputs;
        Self {
            names: inputs.iter().map(source_name).collect(),
            used: (0..inputs.len())
                .map(|input| (stated(plan, input).unwrap_or_default(), Filter::default()))
                .collect(),
            ..Self::default()
        }
    }

    /// `None` if it does not fit the inputs with these names.
    pub fn load(stored: stored::Dynamics, names: Vec<String>) -> Option<Self> {
        let own = Self {
            names,
            ..Self::restore(stored)?
        };
        let mut lengths = own
            .profiles
            .iter()
            .map(|(_, bins)| bins.len())
            .chain([own.used.len()]);
        (lengths.all(|length| length == own.names.len())
            && (own.unit > 0 || own.profiles.is_empty()))
        .then_some(own)
    }

    pub fn bytes(&self) -> usize {
        usize::from(!self.profiles.is_empty()) * PROFILES * self.names.len() * BINS_BYTES
    }

    /// Whether any input is taken from the past.
    pub fn looks_back(&self) -> bool {
        self.used
            .iter()
            .any(|(response, _)| *response != Response::default())
    }

    /// The inputs as they bear on the target at `time`, after a place for the label.
    pub fn cells(&mut self, plan: &Plan, sensors: &Sensors, time: Micros) -> Cells {
        let inputs = sensors.inputs().iter().zip(&mut self.used).enumerate();
        let cells = inputs.map(|(input, (series, (Response { dead_time, lag }, filter)))| {
            let time = time - behind(plan, input) - *dead_time;
            let lags = *lag > 0 && series.words.is_empty();
            let felt = lags
                .then(|| filter.value(&series.timeline, time, *lag))
                .flatten();
            felt.map_or_else(|| series.cell_at(time), Cell::number)
        });
        std::iter::once(Cell::MISSING).chain(cells).collect()
    }

    /// The clock has been set back.
    pub fn rewind(&mut self) {
        self.used
            .iter_mut()
            .for_each(|(_, filter)| *filter = Filter::default());
    }

    /// What is stated of an input, or else what was found.
    pub(super) fn wanted(&self, plan: &Plan, input: usize) -> Response {
        stated(plan, input).unwrap_or(self.found.of(input))
    }

    /// An input's value under a response, by the time of each label that has bins.
    pub(super) fn binned(&self, input: usize, response: Response) -> HashMap<Micros, f64> {
        let kernel = Grid::new(self.unit.max(SECOND)).kernel(response);
        let values = self.profiles.iter();
        let values = values.map(|(time, bins)| (*time, bins[input].value(&kernel)));
        values.filter(|(_, value)| !value.is_nan()).collect()
    }

    /// Uses what was found, also in the history. A label there that has no bins stays, and is not learned.
    pub fn take_up(&mut self, plan: &Plan, sensors: &mut Sensors) {
        for input in 0..self.used.len() {
            let response = self.wanted(plan, input);
            if response == self.used[input].0 {
                continue;
            }
            self.used[input] = (response, Filter::default());
            let (history, binned) = (&mut sensors.history, self.binned(input, response));
            for (row, time, _) in history.labels().collect::<Vec<_>>() {
                let cell = columns::refitted(history.cell(row, 1 + input), binned.get(&time));
                history.set(row, 1 + input, cell);
            }
        }
    }

    /// Takes a rare label that has just gone into the history. The inputs come at this `interval`. Returns
    /// whether it has found other responses, and changed the history to fit them.
    pub fn learn(
        &mut self,
        plan: &Plan,
        sensors: &mut Sensors,
        time: Micros,
        interval: Micros,
    ) -> bool {
        if self.unit == 0 {
            self.unit = ((interval + SECOND / 2) / SECOND).max(1) * SECOND;
        }
        let grid = Grid::new(self.unit);
        let least = if self.profiles.len() < PROFILES {
            self.unit
        } else {
            grid.reach() / APART
        };
        if self
            .profiles
            .back()
            .is_some_and(|(last, _)| (time - last).abs() < least)
        {
            return false;
        }
        let inputs = sensors.inputs().iter().enumerate();
        let bins = inputs
            .map(|(input, series)| Bins::new(&series.timeline, time - behind(plan, input), &grid));
        self.profiles
            .drain(..self.profiles.len().saturating_sub(PROFILES - 1));
        self.profiles.push_back((time, bins.collect()));
        self.kept += 1;
        let (last, turns) = self.searched;
        let is_due = self.kept >= FIRST_SEARCH.max(last + (last / 8).clamp(4, PROFILES as u64 / 2));
        let is_inherited = turns == 0 && self.found != Finding::default();
        if is_due {
            self.searched = (self.kept, turns + 1);
        }
        let turn = is_due.then_some(turns * TURNS);
        let Some(found) = (is_due || is_inherited)
            .then(|| self.search(plan, sensors, &grid, turn))
            .flatten()
        else {
            return false;
        };
        self.found = found;
        self.take_up(plan, sensors);
        true
    }

    /// Without a `turn` it has too few labels to search, and only puts its fleet's finding to the test.
    fn search(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        grid: &Grid,
        turn: Option<usize>,
    ) -> Option<Finding> {
        let stated: Vec<_> = (0..self.names.len())
            .map(|input| stated(plan, input))
            .collect();
        stated.iter().find(|stated| stated.is_none())?;
        let labels: HashMap<Micros, f64> = sensors
            .history
            .samples(sensors.series.len())
            .map(|(_, time, label)| (time, label))
            .collect();
        let samples = self
            .profiles
            .iter()
            .filter_map(|(time, bins)| Some((&bins[..], *labels.get(time)?)));
        let least = if turn.is_some() {
            FIRST_SEARCH
        } else {
            FIRST_TEST
        };
        let samples =
            Some(samples.collect::<Vec<_>>()).filter(|samples| samples.len() as u64 >= least)?;
        let worth = WORTH[usize::from(labels.len() > 2 * samples.len())];
        let search = Search::new(grid, samples, &stated);
        let Some(turn) = turn else {
            return search.refutes(&self.found).then(Finding::default);
        };
        let (found, saved) = search.improve(&self.found, turn)?;
        // One that is only simpler costs nothing to take, unless it costs the history.
        (saved > worth || saved <= 0.0 && worth == WORTH[0]).then_some(found)
    }

    /// The inputs that have one response, for each response but none.
    pub fn describe(&self, plan: &Plan) -> Vec<Following> {
        let mut groups: Vec<Following> = Vec::new();
        for (input, (response, _)) in self
            .used
            .iter()
            .enumerate()
            .filter(|(_, used)| used.0 != Response::default())
        {
            let seconds = |time: Micros| time as f64 / SECOND as f64;
            let own = Following {
                inputs: Vec::new(),
                dead_time_seconds: seconds(response.dead_time + behind(plan, input)),
                lag_seconds: seconds(response.lag),
                stated: stated(plan, input).is_some(),
            };
            let facts = |one: &Following| (one.dead_time_seconds, one.lag_seconds, one.stated);
            let place = groups
                .iter()
                .position(|group| facts(group) == facts(&own))
                .unwrap_or(groups.len());
            groups.extend((place == groups.len()).then_some(own));
            groups[place].inputs.push(plan.input_name(input));
        }
        groups
    }
}
