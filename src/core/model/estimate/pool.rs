//! One predictor for a whole fleet, trained on samples from its instances. Outliers among the instances are
//! left out.

use angd_math::random::Random;

use super::dynamics::Finding;
use super::predictor::{FromInputs, PredictorOutput};
use super::tuning::*;
use crate::model::experts::ShockRecovery;
use crate::model::fleet_link::median;
use crate::model::plan::Plan;
use crate::model::sensors::Sensors;
use crate::model::train::FeatureRow;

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

impl Contribution<'_> {
    fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        self.samples.iter().map(move |sample| sample[column])
    }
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
    let indicators = words.iter().map(|word| f64::from(is_set(word)));
    values.iter().copied().chain(indicators).collect()
}

/// Leaves out the instances whose mean `measure` is over `times` times the median, and returns the median.
fn screen(
    contributions: &mut Vec<Contribution>,
    times: f64,
    least: f64,
    measure: impl Fn(&[f64]) -> f64,
) -> f64 {
    let mean = |contribution: &Contribution| {
        let sizes = contribution.samples.iter().map(|row| measure(row).abs());
        let known: Vec<f64> = sizes.filter(|size| !size.is_nan()).collect();
        known.iter().sum::<f64>() / known.len() as f64
    };
    let means: Vec<f64> = contributions.iter().map(mean).collect();
    let typical = median(means.iter().copied()).unwrap_or(0.0).max(least);
    let is_usual = |mean: f64| typical == 0.0 || mean.is_nan() || mean <= times * typical;
    let mut means = means.into_iter();
    contributions.retain(|_| means.next().is_none_or(is_usual));
    typical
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
        words.truncate(MAX_POOL_WORDS);
        let each = budget.clamp(MIN_POOL_BUDGET, MAX_POOL_BUDGET) / contributors.len().max(1);
        let mut random = Random::new(plan.model.learning.seed);
        let contribution = |&(found, sensors): &(_, &Sensors)| {
            let samples = sensors.history.samples(sensors.series.len());
            let mut rows: Vec<_> = samples.rev().take(RECENT_SAMPLES).collect();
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
        let mut contributions: Vec<_> = contributors.iter().map(contribution).collect();
        contributions.retain(|one| !one.samples.is_empty());
        let inputs = plan.model.inputs.len();
        let label = inputs + words.len();
        // One whose values are of another size would set the scales, and then the others would look bad.
        for column in (0..inputs).chain(plan.classes().is_empty().then_some(label)) {
            let own_median = |one: &Contribution| median(one.column(column));
            let middle = median(contributions.iter().filter_map(own_median)).unwrap_or(0.0);
            let distance = |sample: &[f64]| sample[column] - middle;
            screen(&mut contributions, OUTLIER_DISTANCE_TIMES, 0.0, distance);
        }
        let mut rounds = 1..;
        let (predictor, error) = loop {
            let predictor = train::<P>(plan, &contributions, &mut random)?;
            let count = contributions.len();
            let error = |sample: &[f64]| {
                let said = predictor.predict(&sample[..label], f64::INFINITY, plan);
                said.map_or(f64::NAN, |said| said.error(sample[label]))
            };
            let least = least_error(plan, &predictor);
            let error = screen(&mut contributions, OUTLIER_ERROR_TIMES, least, error);
            if contributions.len() == count || rounds.next() == Some(MAX_POOL_ROUNDS) {
                break (predictor, error);
            }
        };
        let most_learned = contributions.iter().max_by_key(|one| one.learned)?;
        let has_negative = |one: &&Contribution| one.column(label).any(|y| y < 0.0);
        let signed = contributions.iter().filter(has_negative).count();
        Some(Self {
            shock_recovery: ShockRecovery::new(predictor),
            notes: PoolNotes {
                words,
                error,
                found: most_learned.found.clone(),
                is_signed: 2 * signed > contributions.len(),
            },
        })
    }

    /// For an instance's features. The latest errors that it knows of were other instances'.
    pub fn predict(&self, plan: &Plan, sensors: &Sensors, x: &[f64]) -> Option<PredictorOutput> {
        let leader = self.shock_recovery.leader();
        let x = translate(&self.notes.words, sensors, x);
        leader.predict(&x, f64::INFINITY, plan)
    }
}

/// An error below this counts as none.
fn least_error(plan: &Plan, predictor: &impl FromInputs) -> f64 {
    if plan.classes().is_empty() {
        MIN_ERROR_SDS * predictor.learner().label_scale().sd
    } else {
        MIN_CLASS_ERROR
    }
}

/// Trains on the instances' samples; `None` if they are too few to be of use.
fn train<P: FromInputs>(
    plan: &Plan,
    contributions: &[Contribution],
    random: &mut Random,
) -> Option<P> {
    let mut samples: Vec<_> = contributions
        .iter()
        .flat_map(|contribution| &contribution.samples)
        .filter_map(|sample| sample.split_last())
        .collect();
    random.shuffle(&mut samples);
    let mut predictor = P::new(samples.get(MIN_POOL_SAMPLES - 1)?.1.len(), plan);
    for (label, x) in samples {
        predictor.step((x, *label), *label, true, plan);
    }
    predictor.learner().is_trained().then_some(predictor)
}
