//! Takes the responses through an edit. No value in the history is overwritten: an input whose response
//! changes gets another column, and its old one is back when the edit is undone.

use std::collections::HashMap;

use super::columns;
use super::filter::LagFilter;
use super::profile::Bins;
use super::responses::{BINS_BYTES, Dynamics};
use super::tuning::MAX_FORMER_INPUTS;
use crate::config::Response;
use crate::model::plan::Plan;
use crate::model::sensors::Sensors;
use crate::stored::{FormerInputs, Mirror};
use crate::time::Micros;

/// The most memory that the bins of former inputs take.
pub fn former_bytes(former: &FormerInputs) -> usize {
    former.dynamics.profiles.len() * former.names.len() * BINS_BYTES
}

fn load(former: Option<FormerInputs>) -> Option<Dynamics> {
    former.and_then(|FormerInputs { names, dynamics }| Dynamics::load(dynamics, names))
}

impl Dynamics {
    pub fn before_edit(&mut self, sensors: &mut Sensors, former: &mut Option<FormerInputs>) {
        self.switch(sensors, vec![Response::default(); self.names.len()]);
        let mut all = self.clone();
        if let Some(earlier) = load(former.take()) {
            all.append(earlier);
        }
        *former = Some(all.into_former());
    }

    pub fn after_edit(
        &mut self,
        plan: &Plan,
        sensors: &mut Sensors,
        former: &mut Option<FormerInputs>,
    ) {
        let all = load(former.take()).unwrap_or_default();
        let names = Self::new(plan).names;
        let gone = all.names.iter().filter(|name| !names.contains(name));
        let gone: Vec<_> = gone.take(MAX_FORMER_INPUTS).cloned().collect();
        *former = (!gone.is_empty()).then(|| all.select(gone).into_former());
        *self = all.select(names);
        let wanted = (0..self.names.len()).map(|input| self.wanted(plan, input));
        self.switch(sensors, wanted.collect());
    }

    fn into_former(self) -> FormerInputs {
        FormerInputs {
            dynamics: self.store(),
            names: self.names,
        }
    }

    /// What it knows of the inputs with these names, none of which then has a response in use.
    fn select(&self, names: Vec<String>) -> Self {
        let place = |name: &String| self.names.iter().position(|own| own == name);
        let places: Vec<_> = names.iter().map(place).collect();
        let mut new = self.clone();
        let own = |place: &Option<usize>| *self.found.own.get((*place)?)?;
        new.found.own = places.iter().map(own).collect();
        for (_, bins) in &mut new.profiles {
            let moved = |place: &Option<usize>| place.map_or(Bins::NONE, |at| bins[at].clone());
            *bins = places.iter().map(moved).collect();
        }
        (new.used, new.names) = (vec![Default::default(); names.len()], names);
        new
    }

    /// Adds the inputs of `earlier` after its own.
    fn append(&mut self, earlier: Self) {
        let count = earlier.names.len();
        let mut profiles: HashMap<Micros, Vec<Bins>> = earlier.profiles.into_iter().collect();
        for (time, bins) in &mut self.profiles {
            bins.extend(profiles.remove(time).unwrap_or(vec![Bins::NONE; count]));
        }
        self.found.own.resize(self.names.len(), None);
        self.found.own.extend(earlier.found.own);
        self.used.extend(earlier.used);
        self.names.extend(earlier.names);
    }

    /// Gives each input the column for its `wanted` response, and works out what that lacks.
    fn switch(&mut self, sensors: &mut Sensors, wanted: Vec<Response>) {
        let changed = (0..wanted.len()).filter(|input| wanted[*input] != self.used[*input].0);
        let changed: Vec<_> = changed.collect();
        if changed.is_empty() {
            return;
        }
        let names = |&input: &usize| {
            let name = |response| columns::name(&self.names[input], response);
            (input, [self.used[input].0, wanted[input]].map(name))
        };
        columns::swap(sensors, changed.iter().map(names).collect());
        for (old, input) in (sensors.series.len()..).zip(changed) {
            let (response, series) = (wanted[input], &sensors.series[1 + input]);
            let (history, mut values) = (&mut sensors.history, self.binned(input, response));
            if self.used[input].0 == Response::default() && series.words.is_empty() {
                let interval = series.cadence.usual();
                values.extend(columns::filtered(history, old, response, interval));
            }
            for (row, time, _) in history.labels().collect::<Vec<_>>() {
                if history.cell(row, 1 + input).known().is_none() {
                    let cell = columns::refitted(history.cell(row, old), values.get(&time));
                    history.set(row, 1 + input, cell);
                }
            }
            self.used[input] = (response, LagFilter::default());
        }
    }
}
