//! The engine's answers to "how is it going?".

use std::ops::Range;
use std::sync::Arc;

use super::fleet::Fleet;
use super::slot::Slot;
use super::state::Engine;
use super::types::{Choice, Identity, ModelStatus, Sort};
use crate::fault::Reason;
use crate::model::{Detail, Dropped, InstanceStatus, Prediction, Score, State};
use crate::time::Micros;

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

impl Engine {
    /// Every model's totals.
    pub fn models(&self, now: Micros) -> Vec<ModelStatus> {
        self.fleets
            .iter()
            .filter(|fleet| fleet.model().host.is_none())
            .map(|fleet| self.totals(fleet, now))
            .collect()
    }

    fn totals(&self, fleet: &Fleet, now: Micros) -> ModelStatus {
        let model = fleet.model();
        let (mut states, mut counts, mut drops, mut scores) = (
            [0; 4],
            fleet.shared.past_counts,
            fleet.shared.drops.clone(),
            Vec::new(),
        );
        for Slot { instance, plan, .. } in fleet
            .sorted
            .values()
            .map(|address| self.crew.slot(*address))
        {
            states[instance.state(plan, now) as usize] += 1;
            counts
                .iter_mut()
                .zip(instance.counts())
                .for_each(|(total, count)| *total = total.saturating_add(count));
            drops.merge(instance.drops());
            scores.extend(instance.score(plan));
        }
        let (watch, mut dropped) = (self.watch(&model.name), drops.list());
        // A watch beside it reads the same messages, so only a field that they lack is news.
        if let Some(watch) = watch.filter(|watch| watch.model().host.is_some()) {
            let mut own = watch.shared.drops.clone();
            watch
                .sorted
                .values()
                .for_each(|address| own.merge(self.crew.slot(*address).instance.drops()));
            let is_news = |one: &Dropped| {
                one.reason == Reason::NoField
                    && dropped.iter().all(|known| known.reason != one.reason)
            };
            dropped.extend(own.list().into_iter().find(is_news));
        }
        let errors = mean(scores.iter().map(|score| score.error))
            .zip(mean(scores.iter().map(|score| score.baseline)));
        let mut guesses: Vec<_> = scores.iter().map(|score| score.guess).collect();
        guesses.sort_unstable();
        let guess = guesses
            .chunk_by(PartialEq::eq)
            .max_by_key(|same| same.len())
            .map(|commonest| commonest[0]);
        let coverage = mean(scores.iter().filter_map(|score| score.coverage));
        let ([waiting, warming_up, predicting, stale], [readings, learned, predictions, fallbacks]) =
            (states, counts);
        ModelStatus {
            name: model.name.clone(),
            kind: model.task.name().to_owned(),
            topic: model.target.topic.as_str().to_owned(),
            target: model.target.field.clone(),
            counter: model.target.counter,
            horizon: model.task.horizon_text(),
            unit: model.unit.clone(),
            total_unit: model.total_unit(),
            threshold: model.threshold.map(|threshold| threshold.to_string()),
            classes: fleet.plan.classes().to_vec(),
            fleet: model.pools(),
            instance_count: fleet.instances.len(),
            waiting,
            warming_up,
            predicting,
            stale,
            no_better: scores
                .iter()
                .filter(|score| !score.beats_baseline())
                .count(),
            readings,
            learned,
            predictions,
            fallbacks,
            dropped,
            watch: watch.map(|watch| self.watch_totals(watch)),
            score: errors.zip(guess).map(|((error, baseline), guess)| Score {
                error,
                baseline,
                guess,
                coverage,
            }),
        }
    }

    /// How many of a model's instances are chosen, and those at the positions `page` among them.
    pub fn instances(
        &self,
        model: &str,
        choice: &Choice,
        page: Range<usize>,
        now: Micros,
    ) -> (usize, Vec<InstanceStatus>) {
        let search = choice.search.to_lowercase();
        let is_chosen = |slot: &&Slot| {
            (search.is_empty() || slot.identity.key.to_lowercase().contains(&search))
                && choice
                    .state
                    .is_none_or(|state| slot.instance.state(&slot.plan, now) == state)
        };
        let need = |Slot { instance, plan, .. }: &Slot| match choice.sort {
            Sort::Key => None,
            Sort::Error => instance.score(plan).map(|score| score.error),
            Sort::Fleet => instance.fleet_distance(),
            Sort::Silence => Some(-instance.heard() as f64),
        };
        let slots = self
            .named(model)
            .into_iter()
            .flat_map(|fleet| fleet.sorted.values())
            .map(|address| self.crew.slot(*address));
        let mut found: Vec<_> = slots
            .filter(is_chosen)
            .map(|slot| (need(slot).unwrap_or(f64::NEG_INFINITY), slot))
            .collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let status = |(
            _,
            Slot {
                instance,
                plan,
                identity,
                ..
            },
        ): &(f64, &Slot)| InstanceStatus {
            watch: self
                .watching(model, &identity.key)
                .and_then(|slot| slot.instance.watch(&slot.plan, now)),
            ..instance.status(plan, &identity.key, now)
        };
        (
            found.len(),
            found
                .iter()
                .take(page.end)
                .skip(page.start)
                .map(status)
                .collect(),
        )
    }

    pub fn detail(&self, model: &str, key: &str, now: Micros) -> Option<Detail> {
        let detail = |slot: &Slot| slot.instance.detail(&slot.plan, key, now);
        let (fleet, watch) = (self.named(model)?, self.watching(model, key).map(detail));
        let Some(address) = fleet
            .instances
            .get(key)
            .filter(|_| !fleet.model().task.is_watch())
        else {
            return watch;
        };
        let mut own = detail(self.crew.slot(*address));
        if let Some(watch) = watch {
            (own.status.watch, own.watched) = (watch.status.watch, watch.watched);
        }
        Some(own)
    }

    /// Every instance whose predictions are retained, with the latest and its time left if it has any.
    pub fn retained(
        &self,
        now: Micros,
    ) -> impl Iterator<Item = (&Identity, Option<(&Prediction, Micros)>)> {
        let fleets = self.fleets.iter().filter(|fleet| fleet.model().retain);
        fleets
            .flat_map(|fleet| fleet.sorted.values())
            .map(move |address| {
                let Slot {
                    identity,
                    instance,
                    plan,
                    next,
                    ..
                } = self.crew.slot(*address);
                let latest = instance.latest(plan, now).filter(|_| next.is_none());
                (
                    &**identity,
                    latest.and_then(|latest| Some((latest, instance.lasts(plan, latest, now)?))),
                )
            })
    }

    /// Every instance with its state and its latest prediction, if that has not expired.
    pub fn latest(
        &self,
        now: Micros,
    ) -> impl Iterator<Item = (&Arc<Identity>, State, Option<&Prediction>)> {
        let slots = self
            .fleets
            .iter()
            .filter(|fleet| fleet.model().host.is_none())
            .flat_map(|fleet| fleet.sorted.values())
            .map(|address| self.crew.slot(*address));
        slots.map(move |slot| {
            (
                &slot.identity,
                slot.instance.state(&slot.plan, now),
                slot.instance.latest(&slot.plan, now),
            )
        })
    }
}
