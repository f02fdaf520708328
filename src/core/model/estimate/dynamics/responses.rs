//! The dead time and lag in use for each input, the inputs' values under them, and the data that is kept to
//! search for better ones.

use std::collections::{HashMap, VecDeque};

use super::columns;
use super::filter::LagFilter;
use super::profile::{BinGrid, Bins};
use super::search::{Finding, Search};
use super::tuning::*;
use crate::config::Response;
use crate::model::plan::Plan;
use crate::model::sensors::{Cells, Sensors};
use crate::model::status::Following;
use crate::signal::{Cell, source_name};
use crate::stored::{self, Mirror};
use crate::time::{Micros, SECOND};

/// The most memory that one input's bins take, for one label.
pub const BINS_BYTES: usize = MAX_BINS * size_of::<f32>() + size_of::<Bins>();

#[derive(Clone, Debug, Default)]
pub struct Dynamics {
    /// The inputs' names, by which the other fields are matched to the inputs after an edit.
    pub(super) names: Vec<String>,
    pub found: Finding,
    /// For each input: its response from the time that its values are known, and the state of its lag.
    pub(super) used: Vec<(Response, LagFilter)>,
    /// The length of the shortest bin; zero until there are bins.
    unit: Micros,
    pub(super) profiles: VecDeque<(Micros, Vec<Bins>)>,
    /// The labels kept so far, their count at the last search, and the number of searches.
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
        let responses = (0..inputs.len()).map(|input| stated(plan, input).unwrap_or_default());
        Self {
            names: inputs.iter().map(source_name).collect(),
            used: responses.map(|one| (one, LagFilter::default())).collect(),
            ..Self::default()
        }
    }

    /// `None` if it does not fit the inputs with these names.
    pub fn load(stored: stored::Dynamics, names: Vec<String>) -> Option<Self> {
        let own = Self {
            names,
            ..Self::restore(stored)?
        };
        let inputs = own.names.len();
        let fits = own.used.len() == inputs
            && own.profiles.iter().all(|(_, bins)| bins.len() == inputs)
            && (own.unit > 0 || own.profiles.is_empty());
        fits.then_some(own)
    }

    pub fn bytes(&self) -> usize {
        usize::from(!self.profiles.is_empty()) * MAX_PROFILES * self.names.len() * BINS_BYTES
    }

    /// Whether any input is taken from the past.
    pub fn looks_back(&self) -> bool {
        self.used
            .iter()
            .any(|(response, _)| *response != Response::default())
    }

    /// Each input's value under its response, for the target at `time`. The first cell is left for the label.
    pub fn cells(&mut self, plan: &Plan, sensors: &Sensors, time: Micros) -> Cells {
        Self::filtered(&mut self.used, plan, sensors, time)
    }

    /// As `cells`, but it leaves the filters where they are.
    pub fn peek_cells(&self, plan: &Plan, sensors: &Sensors, time: Micros) -> Cells {
        Self::filtered(&mut self.used.clone(), plan, sensors, time)
    }

    fn filtered(
        used: &mut [(Response, LagFilter)],
        plan: &Plan,
        sensors: &Sensors,
        time: Micros,
    ) -> Cells {
        let inputs = sensors.inputs().iter().zip(used).enumerate();
        let cells = inputs.map(|(input, (series, (Response { dead_time, lag }, filter)))| {
            let time = time - behind(plan, input) - *dead_time;
            let lags = *lag > 0 && series.words.is_empty();
            let lagged = lags
                .then(|| filter.value(&series.timeline, time, *lag))
                .flatten();
            lagged.map_or_else(|| series.cell_at(time), Cell::number)
        });
        std::iter::once(Cell::MISSING).chain(cells).collect()
    }

    /// The clock has been set back.
    pub fn rewind(&mut self) {
        self.used
            .iter_mut()
            .for_each(|(_, filter)| *filter = LagFilter::default());
    }

    /// An input's response from the config, or else the one that was found.
    pub(super) fn wanted(&self, plan: &Plan, input: usize) -> Response {
        stated(plan, input).unwrap_or(self.found.of(input))
    }

    /// An input's value under a response, by the time of each label that has bins.
    pub(super) fn binned(&self, input: usize, response: Response) -> HashMap<Micros, f64> {
        let kernel = BinGrid::new(self.unit.max(SECOND)).kernel(response);
        let values = self.profiles.iter();
        let values = values.map(|(time, bins)| (*time, bins[input].value(&kernel)));
        values.filter(|(_, value)| !value.is_nan()).collect()
    }

    /// Switches to the responses that were found, in the history too. A label there that has no bins is kept,
    /// but not learned.
    pub fn apply_found(&mut self, plan: &Plan, sensors: &mut Sensors) {
        for input in 0..self.used.len() {
            let response = self.wanted(plan, input);
            if response == self.used[input].0 {
                continue;
            }
            self.used[input] = (response, LagFilter::default());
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
        let grid = BinGrid::new(self.unit);
        let least = if self.profiles.len() < MAX_PROFILES {
            self.unit
        } else {
            grid.reach() / PROFILES_PER_SPAN
        };
        let last = self.profiles.back();
        if last.is_some_and(|(last, _)| (time - last).abs() < least) {
            return false;
        }
        let inputs = sensors.inputs().iter().enumerate();
        let bins = inputs
            .map(|(input, series)| Bins::new(&series.timeline, time - behind(plan, input), &grid));
        self.profiles
            .drain(..self.profiles.len().saturating_sub(MAX_PROFILES - 1));
        self.profiles.push_back((time, bins.collect()));
        self.kept += 1;
        let (last, turns) = self.searched;
        let gap = (last / SEARCH_GAP_DIVISOR).clamp(MIN_SEARCH_GAP_LABELS, MAX_SEARCH_GAP_LABELS);
        let is_due = self.kept >= FIRST_SEARCH_LABELS.max(last + gap);
        let is_inherited = turns == 0 && self.found != Finding::default();
        if is_due {
            self.searched = (self.kept, turns + 1);
        } else if !is_inherited {
            return false;
        }
        let turn = is_due.then_some(turns * MAX_TURNS);
        let Some(found) = self.search(plan, sensors, &grid, turn) else {
            return false;
        };
        self.found = found;
        self.apply_found(plan, sensors);
        true
    }

    /// Searches for better responses. Without a `turn` there are too few labels for that, and it only tests
    /// the fleet's.
    fn search(
        &self,
        plan: &Plan,
        sensors: &Sensors,
        grid: &BinGrid,
        turn: Option<usize>,
    ) -> Option<Finding> {
        let stated: Vec<_> = (0..self.names.len())
            .map(|input| stated(plan, input))
            .collect();
        stated.iter().find(|stated| stated.is_none())?;
        let labels = sensors.history.samples(sensors.series.len());
        let labels: HashMap<Micros, f64> = labels.map(|(_, time, label)| (time, label)).collect();
        let samples: Vec<_> = self
            .profiles
            .iter()
            .filter_map(|(time, bins)| Some((&bins[..], *labels.get(time)?)))
            .collect();
        if (samples.len() as u64) < turn.map_or(FIRST_TEST_LABELS, |_| FIRST_SEARCH_LABELS) {
            return None;
        }
        let is_lossy = labels.len() > 2 * samples.len();
        let search = Search::new(grid, samples, &stated);
        let Some(turn) = turn else {
            return search.refutes(&self.found).then(Finding::default);
        };
        let (found, saved) = search.improve(&self.found, turn)?;
        // Simpler responses are taken even if they save no error, unless that would cost most of the history.
        let is_worth_it = match is_lossy {
            true => saved > MIN_SAVED_SHARE_IF_LOSSY,
            false => saved > MIN_SAVED_SHARE || saved <= 0.0,
        };
        is_worth_it.then_some(found)
    }

    /// The inputs, grouped by their response. Those without a dead time or a lag are left out.
    pub fn describe(&self, plan: &Plan) -> Vec<Following> {
        let mut groups: Vec<Following> = Vec::new();
        for (input, (response, _)) in self.used.iter().enumerate() {
            if *response == Response::default() {
                continue;
            }
            let seconds = |time: Micros| time as f64 / SECOND as f64;
            let own = Following {
                inputs: vec![plan.input_name(input)],
                dead_time_seconds: seconds(response.dead_time + behind(plan, input)),
                lag_seconds: seconds(response.lag),
                stated: stated(plan, input).is_some(),
            };
            let facts = |one: &Following| (one.dead_time_seconds, one.lag_seconds, one.stated);
            match groups.iter_mut().find(|group| facts(group) == facts(&own)) {
                Some(group) => group.inputs.extend(own.inputs),
                None => groups.push(own),
            }
        }
        groups
    }
}
