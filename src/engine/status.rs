//! The engine's answers to "how is it going?".

use std::ops::Range;
use std::sync::Arc;

use super::fleet::Fleet;
use super::slot::Slot;
use super::state::Engine;
use super::types::{Identity, ModelStatus};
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

    /// How many of a model's instances have `search` in their key (in any letter case), and those
    /// at the positions `page` among them, in the order of their keys.
    pub fn instances(
        &self,
        model: &str,
        search: &str,
        page: Range<usize>,
        now: Micros,
    ) -> (usize, Vec<InstanceStatus>) {
        let Some(fleet) = self.named(model) else {
            return (0, Vec::new());
        };
        let search = search.to_lowercase();
        let found: Vec<_> = fleet
            .sorted
            .iter()
            .filter(|(key, _)| search.is_empty() || key.to_lowercase().contains(&search))
            .collect();
        let shown = found.iter().take(page.end).skip(page.start);
        (
            found.len(),
            shown
                .map(|(key, address)| {
                    let slot = self.crew.slot(**address);
                    let watch = self
                        .watching(model, key)
                        .and_then(|slot| slot.instance.watch(&slot.plan, now));
                    InstanceStatus {
                        watch,
                        ..slot.instance.status(&slot.plan, key, now)
                    }
                })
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
