//! The engine's answers to "how is it going?".

use std::ops::Range;
use std::sync::Arc;

use super::fleet::Fleet;
use super::names::{Search, name_order};
use super::slot::Slot;
use super::state::Engine;
use super::types::{Choice, Identity, Lacking, ModelStatus, SearchTotals, Sort};
use crate::fault::Reason;
use crate::model::{
    Chart, ChartSpan, ChartWindow, Detail, Dropped, InstanceState, InstanceStatus, Prediction,
    Score, SourceChart, mean,
};
use crate::time::{MINUTE, Micros, utc_offset};
use crate::topic::{read_key, read_part};

impl Slot {
    fn state(&self, now: Micros) -> InstanceState {
        self.instance.state(&self.plan, now)
    }

    fn score(&self) -> Option<Score> {
        self.instance.score(&self.plan)
    }

    fn is_no_better(&self) -> bool {
        self.score().is_some_and(|score| !score.beats_baseline())
    }
}

/// The mean of the scores, with the commonest of their baselines' guesses.
fn mean_score(scores: &[Score]) -> Option<Score> {
    let mut guesses: Vec<_> = scores.iter().map(|score| score.guess).collect();
    guesses.sort_unstable();
    let groups = guesses.chunk_by(PartialEq::eq);
    Some(Score {
        error: mean(scores.iter().map(|score| score.error))?,
        baseline: mean(scores.iter().map(|score| score.baseline))?,
        guess: groups.max_by_key(|same| same.len())?[0],
        coverage: mean(scores.iter().filter_map(|score| score.coverage)),
        whole_curve: scores[0].whole_curve,
    })
}

/// The fields that no message has had since the start. One that tells devices apart is known to have come
/// before if it is part of a key.
fn lacking(fleet: &Fleet) -> impl Iterator<Item = Lacking> {
    let has_blank = |key: &Arc<str>| key.split('/').any(|part| read_part(part).is_empty());
    let has_come = move |field: &String| {
        fleet.model().instance.contains(field) && !fleet.sorted.keys().all(has_blank)
    };
    let routes = fleet.plan.routes.iter().zip(&fleet.seen_fields);
    routes.filter_map(move |(route, seen_fields)| {
        let mut lacking = seen_fields.lacking(route.filter.as_str())?;
        lacking.fields.retain(|field| !has_come(field));
        (!lacking.fields.is_empty()).then_some(lacking)
    })
}

impl Engine {
    /// The sensors that the watch beside an instance has lost.
    fn dead_sensors_beside(&self, slot: &Slot, now: Micros) -> Vec<String> {
        let Identity { model, key, .. } = &*slot.identity;
        let watch = self.watching(&model.name, key);
        let dead = |watch: &Slot| watch.instance.dead_sensors(&watch.plan, now).collect();
        (watch.filter(|_| !model.task.is_watch())).map_or(Vec::new(), dead)
    }

    /// An instance's state as it is shown and counted, which covers the watch beside it.
    fn shown_state(&self, slot: &Slot, now: Micros) -> InstanceState {
        match self.dead_sensors_beside(slot, now).is_empty() {
            true => slot.state(now),
            false => InstanceState::Stale,
        }
    }

    /// All fleets but those of the watches beside models.
    fn own_fleets(&self) -> impl Iterator<Item = &Fleet> {
        self.fleets.iter().filter(|one| one.model().host.is_none())
    }

    /// A fleet's instances, in the order of their keys.
    pub(super) fn sorted_slots<'a>(&'a self, fleet: &'a Fleet) -> impl Iterator<Item = &'a Slot> {
        fleet.sorted.values().map(|at| self.workers.slot(*at))
    }

    pub(super) fn slot_by_key(&self, model: &str, key: &str) -> Option<&Slot> {
        Some(self.workers.slot(*self.named(model)?.instances.get(key)?))
    }

    /// The number of instances, not counting the watches beside models.
    pub fn instance_count(&self) -> usize {
        self.own_fleets().map(|fleet| fleet.instances.len()).sum()
    }

    /// Every model's totals.
    pub fn models(&self, now: Micros) -> Vec<ModelStatus> {
        Vec::from_iter(self.own_fleets().map(|fleet| self.totals(fleet, now)))
    }

    fn totals(&self, fleet: &Fleet, now: Micros) -> ModelStatus {
        let model = fleet.model();
        let mut states = [0; 4];
        let mut counts = fleet.shared.past_counts;
        let mut add = |more: [u64; 4]| {
            for (total, count) in counts.iter_mut().zip(more) {
                *total = total.saturating_add(count);
            }
        };
        fleet
            .unloaded
            .iter()
            .for_each(|(_, instance)| add(instance.counts));
        let mut drops = fleet.shared.drops.clone();
        let mut scores = Vec::new();
        for slot in self.sorted_slots(fleet) {
            states[self.shown_state(slot, now) as usize] += 1;
            add(slot.instance.counts());
            drops.merge(slot.instance.drops());
            scores.extend(slot.score());
        }
        let (watch, mut dropped) = (self.watch(&model.name), drops.list(model));
        let mut unseen = Vec::from_iter(lacking(fleet));
        // A watch beside a model reads the same messages, so of its drops only those for a missing field are
        // added.
        if let Some(watch) = watch.filter(|watch| watch.model().host.is_some()) {
            let mut own = watch.shared.drops.clone();
            for slot in self.sorted_slots(watch) {
                own.merge(slot.instance.drops());
            }
            let is_news = |one: &Dropped| {
                one.reason == Reason::NoField
                    && dropped.iter().all(|known| known.reason != one.reason)
            };
            dropped.extend(own.list(model).into_iter().find(is_news));
            lacking(watch).for_each(|more| more.join(&mut unseen));
        }
        let [waiting, warming_up, predicting, stale] = states;
        let [readings, learned, predictions, fallbacks] = counts;
        let offset = || {
            let minutes = utc_offset(&model.zone, now) / MINUTE;
            let sign = if minutes < 0 { '-' } else { '+' };
            format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
        };
        let mut status = ModelStatus {
            name: model.name.clone(),
            kind: model.task.name().to_owned(),
            topic: model.target.topic.as_str().to_owned(),
            target: model.target.field.clone(),
            instance: model.instance.clone(),
            sum: model.sum.is_some(),
            counter: model.target.counter,
            horizon: model.task.horizon_text(),
            unit: model.unit.clone(),
            angle: model.target.angle.is_some(),
            timezone: model.zone.iana_name().map_or_else(offset, str::to_owned),
            total_unit: model.total_unit(),
            threshold: model.threshold.map(|threshold| threshold.to_string()),
            classes: fleet.plan.classes().to_vec(),
            fleet: model.pools(),
            instance_count: fleet.instances.len(),
            unloaded: fleet.unloaded.len(),
            limit_problem: [Some(fleet), watch]
                .into_iter()
                .flatten()
                .find_map(|fleet| self.limit_problem(fleet)),
            waiting,
            warming_up,
            predicting,
            stale,
            scored: scores.len(),
            no_better: scores.iter().filter(|one| !one.beats_baseline()).count(),
            readings,
            learned,
            predictions,
            fallbacks,
            dropped,
            watch: watch.map(|watch| self.watch_totals(watch)),
            lacking: unseen,
            score: mean_score(&scores),
        };
        status.settle();
        status
    }

    /// A model's instances that have this text in their key, in the order of their keys.
    fn search(&self, model: &str, text: &str) -> impl Iterator<Item = &Slot> {
        let search = Search::new(text);
        let fleet = self.named(model).into_iter();
        let slots = fleet.flat_map(|fleet| self.sorted_slots(fleet));
        slots.filter(move |slot| search.finds(&read_key(&slot.identity.key)))
    }

    pub fn found(&self, model: &str, search: &str, now: Micros) -> SearchTotals {
        let mut found = SearchTotals::default();
        for slot in self.search(model, search) {
            found.instance_count += 1;
            found.in_alarm += usize::from(self.is_in_alarm(model, &slot.identity.key));
            found.no_better += usize::from(slot.is_no_better());
            match self.shown_state(slot, now) {
                InstanceState::Waiting => found.waiting += 1,
                InstanceState::WarmingUp => found.warming_up += 1,
                InstanceState::Predicting => found.predicting += 1,
                InstanceState::Stale => found.stale += 1,
            }
        }
        found
    }

    /// How many of a model's instances are chosen, and the keys of the first `count`, with what they are sorted by.
    pub fn rank(
        &self,
        model: &str,
        choice: &Choice,
        count: usize,
        now: Micros,
    ) -> (usize, Vec<(Option<f64>, String)>) {
        let is_chosen = |slot: &&Slot| {
            (!choice.no_better || slot.is_no_better())
                && (!choice.in_alarm || self.is_in_alarm(model, &slot.identity.key))
                && choice
                    .state
                    .is_none_or(|state| self.shown_state(slot, now) == state)
        };
        let need = |slot: &Slot| match choice.sort {
            Sort::Key => None,
            Sort::Error => slot.score().map(|score| score.error),
            Sort::Fleet => slot.instance.fleet_distance(),
            Sort::Silence => Some(-slot.instance.last_reading(&slot.plan) as f64),
        };
        let chosen = self.search(model, &choice.search).filter(is_chosen);
        let mut found: Vec<_> = chosen.map(|slot| (need(slot), slot)).collect();
        let order = |a: &(_, &Slot), b: &(_, &Slot)| {
            Sort::order(a.0, b.0).then_with(|| name_order(&a.1.identity.key, &b.1.identity.key))
        };
        let matching = found.len();
        if count < matching {
            found.select_nth_unstable_by(count, order);
            found.truncate(count);
        }
        found.sort_by(order);
        let keys = found
            .iter()
            .map(|(need, slot)| (*need, slot.identity.key.clone()));
        (matching, keys.collect())
    }

    pub fn status(&self, model: &str, key: &str, now: Micros) -> Option<InstanceStatus> {
        let (slot, watch) = (self.slot_by_key(model, key)?, self.watching(model, key));
        let mut status = InstanceStatus {
            state: self.shown_state(slot, now),
            watch: watch.and_then(|slot| slot.instance.watch(&slot.plan, now)),
            ..slot.instance.status(&slot.plan, key, now)
        };
        for sensor in self.dead_sensors_beside(slot, now) {
            if !status.stale.contains(&sensor) {
                status.stale.push(sensor);
            }
        }
        Some(status)
    }

    /// How many of a model's instances are chosen, and those at the positions `page` among them.
    pub fn instances(
        &self,
        model: &str,
        choice: &Choice,
        page: Range<usize>,
        now: Micros,
    ) -> (usize, Vec<InstanceStatus>) {
        let (count, first) = self.rank(model, choice, page.end, now);
        let keys = first.iter().skip(page.start);
        let statuses = keys.filter_map(|(_, key)| self.status(model, key, now));
        (count, statuses.collect())
    }

    /// The key that equals this text, or else the first whose device spells its name so.
    pub fn key_spelt(&self, model: &str, text: &str) -> Option<&str> {
        let keys = &self.named(model)?.sorted;
        let exact = keys.get_key_value(text).map(|(key, _)| key);
        Some(exact.or_else(|| keys.keys().find(|key| read_key(key) == text))?)
    }

    pub fn look_back(&self, model: &str, key: &str, span: ChartSpan) -> Option<Chart> {
        let slot = self.slot_by_key(model, key)?;
        slot.instance.look_back(&slot.plan, span)
    }

    pub fn watch_charts(&self, model: &str, key: &str, window: ChartWindow) -> Vec<SourceChart> {
        let charts = |slot: &Slot| slot.instance.watch_charts(&slot.plan, window);
        self.watching(model, key).map_or(Vec::new(), charts)
    }

    pub fn detail(&self, model: &str, key: &str, now: Micros) -> Option<Detail> {
        let detail = |slot: &Slot| slot.instance.detail(&slot.plan, key, now);
        let (fleet, watch) = (self.named(model)?, self.watching(model, key).map(detail));
        let slot = self.slot_by_key(model, key);
        let Some(mut own) = slot.filter(|_| !fleet.model().task.is_watch()).map(detail) else {
            return watch;
        };
        if let Some(watch) = watch {
            (own.status, own.watched) = (self.status(model, key, now)?, watch.watched);
        }
        Some(own)
    }

    /// Every instance whose predictions are retained, with the latest and its time left if it has any.
    pub fn retained(
        &self,
        now: Micros,
    ) -> impl Iterator<Item = (&Identity, Option<(&Prediction, Micros)>)> {
        let fleets = self.fleets.iter().filter(|fleet| fleet.model().retain);
        let slots = fleets.flat_map(|fleet| self.sorted_slots(fleet));
        slots.map(move |slot| {
            let Slot { instance, plan, .. } = slot;
            let latest = instance.latest(plan, now).filter(|_| slot.next.is_none());
            let held = latest.and_then(|latest| Some((latest, instance.lasts(plan, latest, now)?)));
            (&*slot.identity, held)
        })
    }

    /// Every instance with its state and its latest prediction, if that has not expired.
    pub fn latest(
        &self,
        now: Micros,
    ) -> impl Iterator<Item = (&Arc<Identity>, InstanceState, Option<&Prediction>)> {
        let slots = self.own_fleets().flat_map(|fleet| self.sorted_slots(fleet));
        slots.map(move |slot| {
            let latest = slot.instance.latest(&slot.plan, now);
            (&slot.identity, slot.state(now), latest)
        })
    }
}
