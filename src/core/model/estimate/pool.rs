//! One predictor for a whole fleet, trained on samples from its instances. Outliers among the instances are
//! left out.

use angd_math::random::Random;

use super::dynamics::Finding;
use super::predictor::{FromInputs, PredictorOutput};
use crate::model::experts::ShockRecovery;
use crate::model::fleet_link::median;
use crate::model::plan::Plan;
use crate::model::sensors::Sensors;
use crate::model::train::FeatureRow;

/// The fewest and the most samples that the predictor is trained on.
const SAMPLES: [usize; 2] = [512, 2048];
/// How many of each instance's latest samples those are chosen from.
const RECENT: usize = 2048;
/// An instance is left out if any of its sources is 8 times as far from the fleet's median as the median
/// instance's.
const ASTRAY: f64 = 8.0;
/// An instance is also left out if its error is 2.5 times the median instance's.
const UNLIKE: f64 = 2.5;
/// The most rounds of training. Each leaves out the instances that the round before showed to be outliers.
const ROUNDS: usize = 3;
/// The most words of its text inputs.
const MAX_WORDS: usize = 48;

pub struct Pooled<P> {
    pub shock_recovery: ShockRecovery<P>,
    pub notes: PoolNotes,
}

#[derive(Clone, Debug)]
pub struct PoolNotes {
    /// Each of its indicators' input and word. Every instance numbers its own differently.
    words: Vec<(usize, String)>,
    /// The median of the instances' mean errors.
    pub error: f64,
    /// The dynamics of the instance that has learned most.
    pub found: Finding,
    /// Whether most of them have had a negative label.
    pub is_signed: bool,
}
crate::mirror!(PoolNotes {
    words,
    error,
    found,
    is_signed
});

/// One instance's samples for the fleet's training.
struct Contribution<'a> {
    found: &'a Finding,
    learned: u64,
    /// Each with its label after its features.
    samples: Vec<FeatureRow>,
}

fn own_words(sensors: &Sensors) -> impl Iterator<Item = ((usize, &String), u8)> {
    let inputs = sensors.inputs().iter().enumerate();
    inputs.flat_map(|(input, series)| {
        series
            .words
            .iter()
            .map(move |(word, indicator)| ((input, word), *indicator))
    })
}

/// An instance's features, with the fleet's indicators in place of its own.
fn translate(words: &[(usize, String)], sensors: &Sensors, x: &[f64]) -> FeatureRow {
    let (values, indicators) = x.split_at(sensors.inputs().len());
    let is_set = |(input, word): &(usize, String)| {
        own_words(sensors).any(|(own, indicator)| {
            own == (*input, word) && indicators.get(usize::from(indicator)) > Some(&0.0)
        })
    };
    values
        .iter()
        .copied()
        .chain(words.iter().map(|word| f64::from(is_set(word))))
        .collect()
}

/// Leaves out the instances whose mean `measure` is over `times` times the median, and returns the median.
fn screen(
    contributions: &mut Vec<Contribution>,
    times: f64,
    least: f64,
    measure: impl Fn(&[f64]) -> f64,
) -> f64 {
    let mean = |contribution: &Contribution| {
        let known = || {
            contribution
                .samples
                .iter()
                .map(|sample| measure(sample))
                .filter(|size| !size.is_nan())
        };
        known().map(f64::abs).sum::<f64>() / known().count() as f64
    };
    let means: Vec<f64> = contributions.iter().map(mean).collect();
    let middling = median(means.iter().copied()).unwrap_or(0.0).max(least);
    let mut means = means.into_iter();
    contributions.retain(|_| {
        middling == 0.0
            || means
                .next()
                .is_none_or(|mean| mean.is_nan() || mean <= times * middling)
    });
    middling
}

impl<P: FromInputs> Pooled<P> {
    /// There is time for about `budget` samples. `None` if the instances have too few between them.
    pub fn new(
        plan: &Plan,
        contributors: Vec<(&Finding, &Sensors)>,
        budget: usize,
    ) -> Option<Self> {
        let mut words: Vec<_> = contributors
            .iter()
            .flat_map(|(_, sensors)| own_words(sensors))
            .map(|((input, word), _)| (input, word.clone()))
            .collect();
        words.sort();
        words.dedup();
        words.truncate(MAX_WORDS);
        let each = budget.clamp(SAMPLES[0], SAMPLES[1]) / contributors.len().max(1);
        let mut random = Random::new(plan.model.learning.seed);
        let contribution = |&(found, sensors): &(_, &Sensors)| {
            let samples = sensors.history.samples(sensors.series.len());
            let mut rows: Vec<_> = samples.rev().take(RECENT).collect();
            random.shuffle(&mut rows);
            let sample = |&(row, _, label): &(u64, _, f64)| {
                let mut sample =
                    translate(&words, sensors, &sensors.features(&sensors.cells_of(row)));
                sample.push(label);
                sample
            };
            Contribution {
                found,
                learned: sensors.learned,
                samples: rows.iter().take(each).map(sample).collect(),
            }
        };
        let mut contributions: Vec<Contribution> = contributors
            .iter()
            .map(contribution)
            .filter(|contribution| !contribution.samples.is_empty())
            .collect();
        let inputs = plan.model.inputs.len();
        let label = plan.model.inputs.len() + words.len();
        // One whose values are of another size would set the scales, and then the others would look bad.
        for column in (0..inputs).chain(plan.classes().is_empty().then_some(label)) {
            let middle = median(contributions.iter().filter_map(|contribution| {
                median(contribution.samples.iter().map(|sample| sample[column]))
            }))
            .unwrap_or(0.0);
            screen(&mut contributions, ASTRAY, 0.0, |sample| {
                sample[column] - middle
            });
        }
        let mut rounds = 1..;
        loop {
            let predictor = train::<P>(plan, &contributions, &mut random)?;
            let count = contributions.len();
            let error = |sample: &[f64]| {
                predictor
                    .predict(&sample[..label], f64::INFINITY, plan)
                    .map_or(f64::NAN, |said| said.error(sample[label]))
            };
            let error = screen(
                &mut contributions,
                UNLIKE,
                least_error(plan, &predictor),
                error,
            );
            if contributions.len() == count || rounds.next() == Some(ROUNDS) {
                let found = contributions
                    .iter()
                    .max_by_key(|contribution| contribution.learned)?
                    .found
                    .clone();
                let signed = contributions.iter().filter(|contribution| {
                    contribution
                        .samples
                        .iter()
                        .any(|sample| sample[label] < 0.0)
                });
                let is_signed = 2 * signed.count() > contributions.len();
                return Some(Self {
                    shock_recovery: ShockRecovery::new(predictor),
                    notes: PoolNotes {
                        words,
                        error,
                        found,
                        is_signed,
                    },
                });
            }
        }
    }

    /// For an instance's features. The latest errors that it knows of were other instances'.
    pub fn predict(&self, plan: &Plan, sensors: &Sensors, x: &[f64]) -> Option<PredictorOutput> {
        self.shock_recovery.leader().predict(
            &translate(&self.notes.words, sensors, x),
            f64::INFINITY,
            plan,
        )
    }
}

/// An error below this counts as none.
fn least_error(plan: &Plan, predictor: &impl FromInputs) -> f64 {
    const OF_SPREAD: f64 = 0.01;
    const OF_CLASSES: f64 = 0.1;
    if plan.classes().is_empty() {
        OF_SPREAD * predictor.learner().label_scale().sd
    } else {
        OF_CLASSES
    }
}

/// Trains on the instances' samples; `None` if they are too few to be of use.
fn train<P: FromInputs>(
    plan: &Plan,
    contributions: &[Contribution],
    random: &mut Random,
) -> Option<P> {
    const LEAST: usize = 32;
    let mut samples: Vec<_> = contributions
        .iter()
        .flat_map(|contribution| &contribution.samples)
        .filter_map(|sample| sample.split_last())
        .collect();
    random.shuffle(&mut samples);
    let mut predictor = P::new(samples.get(LEAST - 1)?.1.len(), plan);
    for (label, x) in samples {
        predictor.step((x, *label), *label, true, plan);
    }
    predictor.learner().is_trained().then_some(predictor)
}
