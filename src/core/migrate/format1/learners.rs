//! What was learned, as version 1 of the learners' sections. Weights and windows go over as they are; the blend
//! and the tracker's part in it become the experts' shares.
//!
//! A tuple has the bytes of a struct with the same fields, so this names no type that may change.

use bincode::Encode;

use super::history::in_order;
use super::layout::{self as old, METHODS};
use crate::stored;

/// In the order of every list of them below.
pub const EXPERTS: [&str; 4] = ["same", "ridge", "network", "averaged network"];
/// The tracker's terms that are still a tracker's.
const TRACKED: [usize; 4] = [0, 1, 2, 4];
const SAME: usize = 3;
const AVERAGED: usize = 5;
const NETWORK: usize = 6;

// Format 1's own tuning of the blend, which must stay as that release had it.
/// The share that it expected of a mature network, and the samples by which half of that was reached.
const MATURE_SHARE: f64 = 0.75;
const HALF_MATURE_SAMPLES: f64 = 200.0;
/// The weight of that expectation beside the evidence, for samples that do not overlap.
const PRIOR_WEIGHT: f64 = 40.0;
/// The floor under an expert's share, before the shares are scaled to a sum of 1.
const MIN_SHARE: f64 = -0.1;

fn inverse(old::Inverse { sizes, tiles }: old::Inverse) -> Option<(Vec<usize>, Vec<f64>)> {
    let (mut tiles, mut triangles) = (tiles.as_slice(), Vec::with_capacity(64 * tiles.len()));
    for size in &sizes {
        for band in 0..size.div_ceil(8) {
            let columns = tiles.split_off(..=band)?.as_flattened();
            for row in 8 * band..(8 * band + 8).min(*size) {
                triangles.extend(columns[..=row].iter().map(|column| column[row % 8]));
            }
        }
    }
    Some((sizes, triangles))
}

#[derive(Encode)]
enum Rule {
    Exact((Vec<usize>, Vec<f64>), f64, u64),
    Printed((Vec<usize>, Vec<f64>), u64, Option<f64>),
    Sgd,
    Adam(Vec<(f64, f64)>),
}

fn optimizer(old: old::Optimizer) -> Option<impl Encode> {
    let rule = match old.rule {
        old::Rule::Exact(old) => Rule::Exact(inverse(old.inverse)?, old.noise, old.samples),
        old::Rule::Printed(old) => Rule::Printed(inverse(old.inverse)?, old.updates, old.epsilon),
        old::Rule::Sgd => Rule::Sgd,
        old::Rule::Adam(bands) => {
            let pairs = |[mean, square]: [[f64; 8]; 2]| mean.into_iter().zip(square);
            Rule::Adam(bands.into_iter().flat_map(pairs).collect())
        }
    };
    let method = *METHODS.get(usize::from(old.method))?;
    let tuning = (method, old.rate, old.prior, old.schedule);
    Some((tuning, old.parameters, old.steps, rule))
}

fn learner(old: old::Learner) -> Option<impl Encode> {
    let optimizer = optimizer(old.optimizer)?;
    let fit = (old.network, optimizer, old.average, old.fallbacks);
    let scale = |old: &old::Scale| (old.mean, old.sd, old.seen);
    let scales: Vec<_> = old.scales.iter().map(scale).collect();
    let pass = (old.pass.rows, old.pass.done, old.pass.key, old.pass.clipped);
    let counts = (old.rescalings, old.samples, old.passes);
    let window = old.window;
    Some((fit, window, scales, pass, old.random, old.horizon, counts))
}

/// The network's share beside ridge regression, as format 1's release worked it out.
fn share(regressor: &old::Regressor) -> f64 {
    let squared = (regressor.learner.samples as f64).powi(2);
    let expected = MATURE_SHARE * squared / (squared + HALF_MATURE_SAMPLES * HALF_MATURE_SAMPLES);
    let doubt = PRIOR_WEIGHT * regressor.overlap.unwrap_or(1.0).sqrt();
    ((regressor.blend[0] + doubt * expected) / (regressor.blend[1] + doubt)).clamp(0.0, 1.0)
}

fn dot(a: &[f64; 7], b: &[f64; 7]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Each expert's distance from the old blend is a sum of the old tracker's terms. So the tracker's
/// sums give the products of the experts' errors, but for a constant that changes no share.
fn head(old: old::Combiner, share: f64) -> impl Encode {
    let tracker = old.tracker;
    let (gram, moment, weights) = (tracker.gram, tracker.moment, tracker.weights);
    let (variance, count) = (tracker.variance, tracker.count);
    let mut distances = [[0.0; 7]; 4];
    distances[0][SAME] = 1.0;
    distances[1][NETWORK] = -share;
    (distances[2][NETWORK], distances[2][AVERAGED]) = (1.0 - share, -0.5);
    (distances[3][NETWORK], distances[3][AVERAGED]) = (1.0 - share, 0.5);
    // The terms times the error that is left once the tracker's part, or all but that, is taken off.
    let moment_after = |tracked: bool| -> [f64; 7] {
        let part = std::array::from_fn(|term| {
            if TRACKED.contains(&term) == tracked {
                weights[term]
            } else {
                0.0
            }
        });
        std::array::from_fn(|term| moment[term] - dot(&gram[term], &part))
    };
    let (corrected, mixed) = (moment_after(true), moment_after(false));
    let product = |a: &[f64; 7], b: &[f64; 7]| {
        dot(a, &gram.map(|row| dot(&row, b))) - dot(a, &corrected) - dot(b, &corrected)
    };
    let products = distances.map(|a| distances.map(|b| product(&a, &b)));

    let rest = 1.0 - weights[SAME];
    let network = (rest * share + weights[NETWORK]) / 2.0;
    let shares = [
        weights[SAME],
        rest - 2.0 * network,
        network - weights[AVERAGED],
        network + weights[AVERAGED],
    ]
    .map(|share| share.max(MIN_SHARE));
    let total: f64 = shares.iter().sum();
    let shares = shares.map(|share| share / total).to_vec();
    let blend = (shares, products.concat(), variance, count);
    let gram = TRACKED.map(|row| TRACKED.map(|column| gram[row][column]));
    let [moment, weights] = [mixed, weights].map(|terms| TRACKED.map(|term| terms[term]));
    let tracker = (tracker.recent, gram, moment, weights, variance, count);
    (blend, tracker, old.interval, old.label)
}

fn ensemble(old: old::Regressor, own: old::Combiner) -> Option<impl Encode> {
    let (head, ridge) = (head(own, share(&old)), (old.ridge, old.rescalings));
    let experts = vec![Vec::new(), stored::encode(&ridge), Vec::new(), Vec::new()];
    Some((learner(old.learner)?, experts, old.drift, head))
}

fn draft(old: old::Guess) -> impl Encode {
    let (value, terms, [ridge, network]) = (old.value, old.terms, old.experts);
    let around = |[below, above]: [f64; 2]| [value - below, value + above];
    let said = vec![
        old.plain + terms[SAME],
        ridge,
        network - terms[AVERAGED] / 2.0,
        network + terms[AVERAGED] / 2.0,
    ];
    let tracked = TRACKED.map(|term| terms[term]);
    ((value, old.reach.map(around)), old.plain, tracked, said)
}

fn surprise(form: &old::Form, raised: bool) -> impl Encode + use<> {
    let (count, calmed) = (form.count, form.count);
    let (usual, naive) = (form.usual, form.naive);
    (count, usual, naive, form.surprises, raised, calmed)
}

fn shock_recovery<P, M, Q: Encode, N: Encode>(
    old: old::ShockRecovery<P, M>,
    predictor: impl Fn(P) -> Option<Q>,
    rollback_point: impl Fn(M) -> N,
) -> Option<impl Encode> {
    let (now, contest) = (old.contest.champion.count, old.contest);
    let trial = |predictor: Q, challenge: &old::Challenge| {
        let weights = (vec![1.0_f64, 0.0], vec![0.0_f64; 4], 0.0_f64, 0_u64);
        let (age, led) = (now.saturating_sub(challenge.started), None::<u64>);
        (predictor, weights, age, led)
    };
    let (mut champion, mut challenger, mut reserve) = (predictor(old.champion)?, None, None);
    let raised = [contest.challenge.is_some(), false, true];
    let mut surprises = raised.map(|raised| surprise(&contest.champion, raised));
    if let Some((other, challenge)) = old.challenger.zip(contest.challenge) {
        surprises[1] = surprise(&challenge.form, false);
        let other = predictor(other)?;
        // A champion that had lost the lead had gone back to before the shock, as a reserve does.
        if challenge.leading.is_some() {
            reserve = Some(trial(std::mem::replace(&mut champion, other), &challenge));
            surprises.swap(0, 1);
        } else {
            challenger = Some(trial(other, &challenge));
        }
    }
    let calm = old.calm.map(rollback_point);
    let rested = contest.led.map_or(u64::MAX, |led| now.saturating_sub(led));
    Some((champion, challenger, reserve, surprises, calm, rested))
}

/// The reach of inputs that are still to be measured: no rescalings, no matrix and no distance.
const NO_REACH: (u64, Vec<f64>, f64) = (0, Vec::new(), 0.0);

pub fn number(
    old: old::ShockRecovery<old::Gauge, (old::Combiner, old::RollbackPoint)>,
) -> Option<impl Encode> {
    let share = share(&old.champion.regressor);
    let number = |gauge: old::Gauge| Some((ensemble(gauge.regressor, gauge.head)?, NO_REACH));
    shock_recovery(old, number, move |(old, rollback_point)| {
        (rollback_point.weights, Some(head(old, share)))
    })
}

pub fn classifier(old: old::ShockRecovery<old::Classifier, Vec<f64>>) -> Option<impl Encode> {
    let classifier = |old: old::Classifier| Some((learner(old.learner)?, old.tracker, NO_REACH));
    shock_recovery(old, classifier, |weights| (weights, None::<()>))
}

/// Keeps the latest `capacity` samples. If any go, a new pass begins.
fn shorten(window: &mut old::Window, pass: &mut old::Pass, capacity: usize) -> Option<()> {
    let width = window.origin.len();
    let [older, newer] = in_order(window)?;
    let dropped = window.offsets.len().saturating_sub(capacity * width);
    if dropped > 0 || window.next == capacity {
        window.offsets = older.iter().chain(newer).skip(dropped).copied().collect();
        window.next = 0;
        (pass.rows, pass.done) = (0, 0);
    }
    Some(())
}

/// A forecast by readings, which has one band of one lead.
pub fn lagged(
    old: old::ShockRecovery<old::Forecaster, (Vec<old::Combiner>, Vec<old::RollbackPoint>)>,
    capacity: usize,
) -> Option<impl Encode> {
    let share = share(&old.champion.bands.first()?.0);
    let lagged = move |mut old: old::Forecaster| {
        let (mut regressor, _) = old.bands.pop()?;
        let learner = &mut regressor.learner;
        shorten(&mut learner.window, &mut learner.pass, capacity)?;
        let ensemble = ensemble(regressor, old.heads.pop()?)?;
        let pending = |old: old::Pending| (old.due, old.from, old.guess.map(draft), old.features);
        let pending: Vec<_> = old.pending.into_iter().flatten().map(pending).collect();
        let features = (old.history.levels, old.history.averages);
        let trends = old.history.trends;
        Some((features, trends, ensemble, pending, old.steps, old.echo))
    };
    shock_recovery(old, lagged, move |(mut heads, mut rollback_points)| {
        let weights = rollback_points.pop().map_or(Vec::new(), |old| old.weights);
        (weights, heads.pop().map(|old| head(old, share)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::train::Window;
    use crate::stored::{decode, encode};

    #[test]
    fn a_window_that_is_longer_than_a_forecast_now_keeps_loses_its_oldest_samples() {
        for samples in [20, 32, 50, 64, 100] {
            let mut window = Window::new(1);
            (0..samples).for_each(|y| window.push(y.into(), &[1.0], 64));
            let mut pass = old::Pass {
                rows: window.len() as u64,
                done: 1,
                key: 0,
                clipped: 0,
                _runs: (0, false),
            };
            let mut stored = decode(&encode(&window)).unwrap();
            shorten(&mut stored, &mut pass, 32).unwrap();
            let window: Window = decode(&encode(&stored)).unwrap();
            assert!(
                window.is_whole(32) && pass.rows <= window.len() as u64,
                "{samples}"
            );
            let labels = window
                .latest(64)
                .map(|row| window.row(row).next().unwrap().round() as i32);
            assert!(labels.eq((samples - 32).max(0)..samples), "{samples}");
        }
    }
}
