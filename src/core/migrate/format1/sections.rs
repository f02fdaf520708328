//! A checkpoint of format 1, as today's sections.

use super::layout::{self as old, REASONS};
use super::{history, learners, sources};
use crate::config::Model;
use crate::migrate::format2::score;
use crate::model::Plan;
use crate::signal::{Granularity, History, source_name};
use crate::stored::{self, Mirror, Sections, Unfit};

fn decode<T: bincode::Decode<()>>(body: &[u8]) -> Result<T, Unfit> {
    stored::decode(body).map_err(|error| Unfit(format!("its contents cannot be read: {error}")))
}

fn drops(old: old::Drops) -> stored::Drops {
    let named = |(reason, count, example): (u8, _, _)| {
        let name = *REASONS.get(usize::from(reason))?;
        Some((name.to_owned(), count, example))
    };
    stored::Drops {
        counts: old.into_iter().filter_map(named).collect(),
    }
}

/// What a model holds itself.
pub fn model(body: &[u8]) -> Result<Sections<'static>, Unfit> {
    let (old, mut sections): (old::Shared, _) = (decode(body)?, Sections::default());
    sections.put(&stored::ModelState {
        drops: drops(old.drops),
        pending: old.pending,
        latest: Default::default(),
        past_counts: old.past_counts,
        pool: Default::default(),
        births: Default::default(),
    });
    Ok(sections)
}

/// `plan` has the settings that the instance was stored under.
pub fn instance(body: &[u8], plan: &Plan) -> Result<Sections<'static>, Unfit> {
    let (old, mut sections): (old::Instance, _) = (decode(body)?, Sections::default());
    let sensors = old.sensors;
    let (history, floor) = work(old.work, &plan.model, &sensors, &mut sections)
        .filter(|_| sensors.series.len() == 1 + plan.model.inputs.len())
        .ok_or_else(|| Unfit("it does not fit the model's settings".into()))?;
    sections.put(&stored::Settings {
        toml: plan.toml.clone(),
    });
    sections.put(&stored::Bookkeeping {
        readings: sensors.readings,
        learned: sensors.learned,
        predictions: old.predictions,
        drops: drops(old.drops),
        heard: old.heard,
        suspect: old
            .suspect
            .map(|(time, fields)| (time, fields.into_iter().map(field).collect())),
        payloads: old.payloads,
        latest: old.latest.map(|old| prediction(old, &plan.model)),
        clocks: Vec::new(),
        backlog: None,
        fleet_link: Default::default(),
        is_frozen: false,
    });
    sections.put(&history.store());
    sources::put(sensors, floor, &history, &plan.model, &mut sections);
    Ok(sections)
}

fn field(old: old::Field) -> stored::Field {
    match old {
        old::Field::Absent => stored::Field::Absent,
        old::Field::Missing => stored::Field::Missing,
        old::Field::Number(value) => stored::Field::Number(value),
        old::Field::Switch(value) => stored::Field::Switch(value),
        old::Field::Text(text) => stored::Field::Text(text),
    }
}

fn numeric(old: old::Numeric, model: &Model) -> stored::Numeric {
    let slot = |(time, stored::Point { value, bounds }): (i64, _)| stored::CurvePoint {
        start: time.saturating_sub(model.task.clock_step().unwrap_or(0)),
        time,
        value,
        bounds,
    };
    stored::Numeric {
        value: old.value,
        bounds: old.bounds,
        curve: old.curve.into_iter().map(slot).collect(),
        totals: stored::Totals::default(),
        crossing: None,
        observed: old.observed,
        actual: old.actual,
        naive: old.naive,
        other: Vec::new(),
    }
}

fn prediction(old: old::Prediction, model: &Model) -> stored::Prediction {
    let answer = match old.answer {
        old::Answer::Number(number) => stored::Answer::Number(numeric(number, model)),
        old::Answer::Class(class) => stored::Answer::Class(class),
        old::Answer::Themes(themes) => stored::Answer::Themes(themes),
    };
    stored::Prediction {
        time: old.time,
        issued: old.issued,
        answer,
        anomaly: old.anomaly,
        reading: old.reading,
        learned: old.learned,
        label: None,
        extrapolating: None,
    }
}

fn layout(features: Vec<String>) -> stored::Layout {
    stored::Layout {
        features,
        experts: learners::EXPERTS.map(str::to_owned).to_vec(),
    }
}

/// The features that format 1's forecasts by readings had.
fn lagged_features(model: &Model) -> Vec<String> {
    let own = "level,lag 1,lag 2,lag 3,lag 4,lag 6,lag 8,lag 12,average 1,average 4,average 16";
    let inputs = model.inputs.iter().map(source_name);
    let inputs = inputs.flat_map(|name| [name.clone(), format!("trend of {name}")]);
    own.split(',').map(str::to_owned).chain(inputs).collect()
}

/// Adds the kind's own sections, and returns the history and the target's floor.
fn work(
    work: old::Work,
    model: &Model,
    sensors: &old::Sensors,
    sections: &mut Sections,
) -> Option<(History, Option<old::Floor>)> {
    match work {
        old::Work::Themes(themes) => {
            sections.put(&*themes);
            let history = History::new(Granularity::Lines);
            model.task.is_text().then_some((history, None))
        }
        old::Work::Forecast(old) => {
            let history = history::of_forecast(model, sensors, &old)?;
            // In clock time it now has other learners, which are built from the history.
            if model.task.clock_step().is_none() {
                sections.put(&layout(lagged_features(model)));
                let lagged = learners::lagged(old.shock_recovery, model.learning.capacity(true))?;
                sections.put_as("by readings", 1, &lagged);
            }
            let promise = |(step, time, (point, last))| (step, time, (point, [last; 3]));
            sections.put(&score::StepGrid {
                closed: old.closed,
                steps: old.steps,
                promises: old.promises.into_iter().map(promise).collect(),
                observed: old.observed,
                withheld: old.wild,
                timed: old.timed,
                last_known: old.last_known,
                unknown: 0,
            });
            Some((history, Some(old.floor)))
        }
        old::Work::Estimate(old) => {
            let learner = match &old.estimator {
                old::Estimator::Number(number) => &number.leader().regressor.learner,
                old::Estimator::Class(class) => &class.leader().learner,
            };
            let history = history::of_estimate(model, sensors, &learner.window)?;
            sections.put(&layout(model.inputs.iter().map(source_name).collect()));
            match old.estimator {
                old::Estimator::Number(shock_recovery) => {
                    sections.put_as("estimate", 1, &learners::number(*shock_recovery)?)
                }
                old::Estimator::Class(shock_recovery) => {
                    sections.put_as("classifier", 1, &learners::classifier(*shock_recovery)?)
                }
            }
            sections.put(&stored::Labels {
                rhythm: old.rhythm,
                latest: old.latest_label,
                self_contained: old.self_contained,
                // Those that came with their inputs came with each of them.
                spacing: f64::from(old.self_contained),
                newest: sensors.clock.latest,
                retracted: 0,
                waiting: old.waiting,
                observation: stored::Observation {
                    observed: old.observation.observed,
                    actual: old.observation.actual,
                    anomaly: old.observation.anomaly,
                    label: None,
                },
                published: old.published,
                unpublished: old.unpublished,
                issued: Default::default(),
            });
            Some((history, Some(old.floor)))
        }
    }
}
