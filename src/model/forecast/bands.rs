//! Forecasts the change from the latest value, so that an untrained model says "same as now".
//!
//! A curve has a few learners, each for a band of leads twice as wide as the one before. Every
//! step gives each band one sample, at a lead drawn from it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::calendar::Calendar;
use super::echo::Echo;
use super::features::Features;
use super::horizon::Horizon;
use crate::config::{Learning, Model};
use crate::model::experts::{Draft, Memento, Miss, Panel, Predictor};
use crate::model::prediction::Point;
use crate::model::train::Learner;
use crate::random::mix;
use crate::time::Micros;

/// A curve's moving averages are those of a forecast this many steps ahead.
const CURVE_SPAN: usize = 6;

/// One step, as it is known when the forecast is made.
pub struct Moment<'a> {
    /// The time of the step on the local clock.
    pub local: Micros,
    pub y: Option<f64>,
    /// Whether `y` was seen to be true, and so may be learned.
    pub is_label: bool,
    /// NaN where an input has no value.
    pub inputs: &'a [f64],
    /// One for each value that a text input has had.
    pub indicators: &'a [f64],
    /// An `ahead` input's value at a lead; `None` for any other input.
    pub ahead: &'a dyn Fn(usize, usize) -> Option<f64>,
}

/// A forecast that waits for its label.
#[derive(Clone, Debug)]
struct Pending {
    due: u64,
    /// The target's value when it was made.
    from: f64,
    draft: Option<Draft>,
    /// Empty unless it is to be its band's sample.
    features: Vec<f64>,
}

crate::mirror!(Pending {
    due,
    from,
    draft,
    features
});

/// What one step gives.
#[derive(Default)]
pub struct Stepped {
    /// One for each lead; none if the step has no value.
    pub points: Vec<Point>,
    /// How unusual this step's value is, given the shortest forecast that was made for it.
    pub anomaly: Option<f64>,
    /// Whether a forecast at the full horizon met its label.
    pub learned: bool,
}

pub struct Bands {
    features: Features,
    /// One for each band.
    panels: Vec<Panel>,
    /// One for each lead.
    pending: Vec<VecDeque<Pending>>,
    steps: u64,
    /// Whether the last step had a label.
    adjacent: bool,
    echo: Echo,
}

crate::mirror!(Bands {
    features,
    panels,
    pending,
    steps,
    adjacent,
    echo
});

impl Predictor for Bands {
    fn memento(&self) -> Vec<Memento> {
        self.panels.iter().map(Panel::memento).collect()
    }

    fn roll_back(&mut self, mementos: &[Memento], samples: usize, settings: &Learning) {
        for (panel, memento) in self.panels.iter_mut().zip(mementos) {
            panel.roll_back(memento, samples, settings);
        }
    }

    fn learners(&self) -> impl Iterator<Item = &Learner> {
        self.panels.iter().map(|panel| &panel.learner)
    }
}

fn features(model: &Model) -> usize {
    Horizon::of(model).own_features() + 2 * model.inputs.len()
}

impl Bands {
    pub fn new(model: &Model) -> Self {
        let horizon = Horizon::of(model);
        let panel = |leads: RangeInclusive<usize>| {
            Panel::new(
                features(model),
                Some(*leads.end()),
                leads.count(),
                &model.learning,
            )
        };
        let span = match horizon.curve {
            true => horizon.steps.min(CURVE_SPAN),
            false => horizon.steps,
        };
        Self {
            features: Features::new(horizon.step, span, model.inputs.len()),
            panels: horizon.bands().into_iter().map(panel).collect(),
            pending: horizon.leads().map(|_| VecDeque::new()).collect(),
            steps: 0,
            adjacent: false,
            echo: Echo::default(),
        }
    }

    pub fn full_bytes(model: &Model, indicators: usize) -> usize {
        let features = features(model) + indicators;
        let horizon = Horizon::of(model);
        let band = |leads: RangeInclusive<usize>| {
            // About one forecast in each step waits with its features.
            let sampled = leads.end() * features * size_of::<f64>();
            sampled + Panel::full_bytes(features, leads.count(), &model.learning)
        };
        let bands: usize = horizon.bands().into_iter().map(band).sum();
        Features::full_bytes(horizon.step)
            + bands
            + horizon.leads().sum::<usize>() * size_of::<Pending>()
    }

    pub fn fits(&self, model: &Model) -> bool {
        let (horizon, settings) = (Horizon::of(model), &model.learning);
        self.features.fits(horizon.step, model.inputs.len())
            && self.pending.len() == horizon.leads().count()
            && self.panels.len() == horizon.bands().len()
            && (self.panels.iter().zip(horizon.bands()))
                .all(|(panel, leads)| panel.fits(leads.count(), settings))
    }

    pub fn calendar(&mut self) -> Option<&mut Calendar> {
        self.features.calendar()
    }

    /// Passes over steps of which nothing is known.
    pub fn skip(&mut self, steps: u64) {
        /// After this many, the averages have come to rest.
        const SETTLED: u64 = 1024;
        (0..steps.min(SETTLED)).for_each(|_| self.features.push(0, None, &[], false, false));
        self.steps = self.steps.saturating_add(steps);
        self.adjacent = false;
    }

    /// Learns the labels that this step brings, if it may `learn`, and then forecasts from it.
    pub fn step(&mut self, moment: &Moment, learn: bool, model: &Model) -> (Stepped, Option<Miss>) {
        self.steps += 1;
        let mut stepped = Stepped::default();
        let label = moment.y.filter(|_| moment.is_label);
        let miss = self.settle(label, learn, model, &mut stepped);
        let adjacent = std::mem::replace(&mut self.adjacent, label.is_some());
        self.features.push(
            moment.local,
            moment.y,
            moment.inputs,
            adjacent && self.adjacent,
            learn,
        );
        if let Some(y) = moment.y {
            self.forecast(moment, y, model, &mut stepped);
        }
        (stepped, miss)
    }

    /// Returns the miss at the shortest lead.
    fn settle(
        &mut self,
        label: Option<f64>,
        learn: bool,
        model: &Model,
        stepped: &mut Stepped,
    ) -> Option<Miss> {
        let (settings, shortest) = (&model.learning, *Horizon::of(model).leads().start());
        let mut miss = None;
        let mut leads = self.pending.iter_mut().enumerate();
        for panel in &mut self.panels {
            for (head, (index, pending)) in leads.by_ref().take(panel.heads.len()).enumerate() {
                stepped.learned = false;
                while let Some(made) = pending.pop_front_if(|made| made.due <= self.steps) {
                    let Some(actual) = label.filter(|_| made.due == self.steps) else {
                        continue;
                    };
                    let change = actual - made.from;
                    stepped.learned = true;
                    if let Some(draft) = &made.draft {
                        if index == 0 {
                            stepped.anomaly = self.echo.anomaly(
                                &panel.heads[head],
                                made.from + draft.point.value,
                                actual,
                                shortest,
                            );
                            miss = Some(panel.miss(draft, change, 0.0));
                        }
                        if learn {
                            panel.correct(head, draft, change);
                        }
                    }
                    if learn && !made.features.is_empty() {
                        panel.learn(&made.features, change, made.draft.as_ref(), settings);
                    }
                }
            }
        }
        miss
    }

    fn forecast(&mut self, moment: &Moment, y: f64, model: &Model, stepped: &mut Stepped) {
        let horizon = Horizon::of(model);
        let mut leads = horizon.leads().zip(&mut self.pending);
        let mut x = Vec::new();
        for panel in &self.panels {
            let count = panel.heads.len();
            let sampled = (mix(self.steps) % count as u64) as usize;
            for (head, (lead, pending)) in leads.by_ref().take(count).enumerate() {
                x.clear();
                x.reserve_exact(features(model) + moment.indicators.len());
                self.features.append(moment.local, lead, &mut x);
                x.extend(horizon.curve.then_some(lead as f64));
                for (input, now) in moment.inputs.iter().enumerate() {
                    let then = (moment.ahead)(input, lead);
                    x.extend(
                        then.map_or([*now, self.features.trend(input) - now], |then| {
                            [then, then - now]
                        }),
                    );
                }
                x.extend(moment.indicators);
                let draft = panel.predict(head, &x, 0.0, &model.learning);
                stepped.points.push(
                    draft.map_or(Point::bare(y), |draft| draft.point.map(|change| y + change)),
                );
                let features = if head == sampled {
                    std::mem::take(&mut x)
                } else {
                    Vec::new()
                };
                if pending.capacity() == 0 {
                    pending.reserve_exact(lead);
                }
                pending.push_back(Pending {
                    due: self.steps + lead as u64,
                    from: y,
                    draft,
                    features,
                });
            }
        }
    }
}
