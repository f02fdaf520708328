//! What was learned, in today's stored types. Weights and windows go over as they are; the blend
//! and the tracker's part in it become the experts' shares.

use bincode::Encode;

use super::layout::{self as old, METHODS};
use crate::stored::{self, Point};

/// In the order of every list of them below.
pub const EXPERTS: [&str; 4] = ["same", "ridge", "network", "averaged network"];
/// The tracker's terms that are still a tracker's.
const TRACKED: [usize; 4] = [0, 1, 2, 4];
const SAME: usize = 3;
const AVERAGED: usize = 5;
const NETWORK: usize = 6;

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

fn optimizer(old: old::Optimizer) -> Option<stored::Optimizer> {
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
    stored::decode(&stored::encode(&(tuning, old.parameters, old.steps, rule))).ok()
}

fn learner(old: old::Learner) -> Option<stored::Learner> {
    let old::Pass {
        rows,
        done,
        key,
        clipped,
        ..
    } = old.pass;
    Some(stored::Learner {
        fit: stored::Fit {
            network: old.network,
            optimizer: optimizer(old.optimizer)?,
            average: old.average,
            fallbacks: old.fallbacks,
        },
        window: old.window,
        scales: old
            .scales
            .into_iter()
            .map(|old::Scale { mean, sd, seen, .. }| stored::Scale { mean, sd, seen })
            .collect(),
        pass: stored::Pass {
            rows,
            done,
            key,
            clipped,
        },
        random: old.random,
        horizon: old.horizon,
        rescalings: old.rescalings,
        samples: old.samples,
        passes: old.passes,
    })
}

/// The network's share beside ridge regression, as format 1's release worked it out.
fn share(regressor: &old::Regressor) -> f64 {
    let squared = (regressor.learner.samples as f64).powi(2);
    let expected = 0.75 * squared / (squared + 200.0 * 200.0);
    let doubt = 40.0 * regressor.overlap.unwrap_or(1.0).sqrt();
    ((regressor.blend[0] + doubt * expected) / (regressor.blend[1] + doubt)).clamp(0.0, 1.0)
}

fn dot(a: &[f64; 7], b: &[f64; 7]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Each expert's distance from the old blend is a sum of the old tracker's terms. So the tracker's
/// sums give the products of the experts' errors, but for a constant that changes no share.
fn head(old: old::Head, share: f64) -> stored::Head {
    let old::Tracker {
        recent,
        gram,
        moment,
        weights,
        variance,
        count,
    } = old.tracker;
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
    let products = distances
        .iter()
        .flat_map(|a| distances.iter().map(|b| product(a, b)));

    let rest = 1.0 - weights[SAME];
    let network = (rest * share + weights[NETWORK]) / 2.0;
    let shares = [
        weights[SAME],
        rest - 2.0 * network,
        network - weights[AVERAGED],
        network + weights[AVERAGED],
    ]
    .map(|share| share.max(-0.1));
    let total: f64 = shares.iter().sum();
    stored::Head {
        weights: stored::Weights {
            shares: shares.map(|share| share / total).to_vec(),
            products: products.collect(),
            variance,
            count,
        },
        tracker: stored::Tracker {
            recent,
            gram: TRACKED.map(|row| TRACKED.map(|column| gram[row][column])),
            moment: TRACKED.map(|term| mixed[term]),
            weights: TRACKED.map(|term| weights[term]),
            variance,
            count,
        },
        interval: old.interval,
        label: old.label,
    }
}

fn panel(old: old::Regressor, own: old::Head) -> Option<stored::Panel> {
    let (share, (moments, weights)) = (share(&old), old.ridge);
    let ridge = stored::encode(&stored::Ridge {
        moments,
        weights,
        rescalings: old.rescalings,
    });
    Some(stored::Panel {
        learner: learner(old.learner)?,
        experts: vec![Vec::new(), ridge, Vec::new(), Vec::new()],
        drift: old.drift,
        head: head(own, share),
    })
}

fn pending(old: old::Pending) -> stored::Pending {
    let draft = |old::Guess {
                     value,
                     reach,
                     plain,
                     terms,
                     experts: [ridge, network],
                 }| stored::Draft {
        point: Point {
            value,
            bounds: reach.map(|[below, above]| [value - below, value + above]),
        },
        mixed: plain,
        terms: TRACKED.map(|term| terms[term]),
        said: vec![
            plain + terms[SAME],
            ridge,
            network - terms[AVERAGED] / 2.0,
            network + terms[AVERAGED] / 2.0,
        ],
    };
    stored::Pending {
        due: old.due,
        from: old.from,
        draft: old.guess.map(draft),
        features: old.features,
    }
}

fn surprise(form: &old::Form, raised: bool) -> stored::Surprise {
    stored::Surprise {
        count: form.count,
        usual: form.usual,
        naive: form.naive,
        latest: form.surprises,
        raised,
        calmed: form.count,
    }
}

fn rivals<P, M, Q>(
    old: old::Rivals<P, M>,
    predictor: impl Fn(P) -> Option<Q>,
    memento: impl Fn(M) -> stored::Memento,
) -> Option<stored::Rivals<Q>> {
    let (now, contest) = (old.contest.veteran.count, old.contest);
    let trial = |predictor, challenge: &old::Challenge| stored::Trial {
        predictor,
        weights: stored::Weights {
            shares: vec![1.0, 0.0],
            products: vec![0.0; 4],
            variance: 0.0,
            count: 0,
        },
        age: now.saturating_sub(challenge.started),
        led: None,
    };
    let mut rivals = stored::Rivals {
        veteran: predictor(old.veteran)?,
        newcomer: None,
        reserve: None,
        surprises: [
            surprise(&contest.veteran, contest.challenge.is_some()),
            surprise(&contest.veteran, false),
            surprise(&contest.veteran, true),
        ],
        calm: old.calm.map(memento),
        rested: contest.led.map_or(u64::MAX, |led| now.saturating_sub(led)),
    };
    if let Some((newcomer, challenge)) = old.newcomer.zip(contest.challenge) {
        rivals.surprises[1] = surprise(&challenge.form, false);
        let newcomer = predictor(newcomer)?;
        // A veteran that had lost the lead had gone back to before the shock, as a reserve does.
        if challenge.leading.is_some() {
            rivals.reserve = Some(trial(
                std::mem::replace(&mut rivals.veteran, newcomer),
                &challenge,
            ));
            rivals.surprises.swap(0, 1);
        } else {
            rivals.newcomer = Some(trial(newcomer, &challenge));
        }
    }
    Some(rivals)
}

pub fn number(
    old: old::Rivals<old::Gauge, (old::Head, old::Memento)>,
) -> Option<stored::Rivals<stored::Number>> {
    let share = share(&old.veteran.regressor);
    let number = |gauge: old::Gauge| {
        Some(stored::Number {
            panel: panel(gauge.regressor, gauge.head)?,
            reach: Default::default(),
        })
    };
    rivals(old, number, |(old, memento)| stored::Memento {
        weights: memento.weights,
        head: Some(head(old, share)),
    })
}

pub fn classifier(
    old: old::Rivals<old::Classifier, Vec<f64>>,
) -> Option<stored::Rivals<stored::Classifier>> {
    let classifier = |old: old::Classifier| {
        Some(stored::Classifier {
            learner: learner(old.learner)?,
            tracker: old.tracker,
            reach: Default::default(),
        })
    };
    rivals(old, classifier, |weights| stored::Memento {
        weights,
        head: None,
    })
}

/// Keeps the latest `capacity` samples. If any go, a new pass begins.
fn shorten(learner: &mut stored::Learner, capacity: usize) -> Option<()> {
    let (window, width) = (&mut learner.window, learner.scales.len());
    let (newer, older) = window
        .offsets
        .split_at_checked(window.next.checked_mul(width)?)?;
    let dropped = window.offsets.len().saturating_sub(capacity * width);
    if dropped > 0 || window.next == capacity {
        (window.offsets, window.next) = (
            older.iter().chain(newer).skip(dropped).copied().collect(),
            0,
        );
        (learner.pass.rows, learner.pass.done) = (0, 0);
    }
    Some(())
}

/// A forecast by readings, which has one band of one lead.
pub fn lagged(
    old: old::Rivals<old::Forecaster, (Vec<old::Head>, Vec<old::Memento>)>,
    capacity: usize,
) -> Option<stored::Rivals<stored::Lagged>> {
    let share = share(&old.veteran.bands.first()?.0);
    let lagged = |mut old: old::Forecaster| {
        let old::Features {
            levels,
            averages,
            trends,
            ..
        } = old.history;
        let mut panel = panel(old.bands.pop()?.0, old.heads.pop()?)?;
        shorten(&mut panel.learner, capacity)?;
        Some(stored::Lagged {
            features: stored::Features { levels, averages },
            trends: stored::Trends { averages: trends },
            panel,
            pending: old.pending.into_iter().flatten().map(pending).collect(),
            readings: old.steps,
            echo: old.echo,
        })
    };
    rivals(old, lagged, |(mut heads, mut mementos)| stored::Memento {
        weights: mementos.pop().map_or(Vec::new(), |old| old.weights),
        head: heads.pop().map(|old| head(old, share)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Learning;
    use crate::model::train::Learner;
    use crate::stored::Mirror;

    #[test]
    fn a_window_that_is_longer_than_a_forecast_now_keeps_loses_its_oldest_samples() {
        let settings = |window| Learning {
            window,
            ..Learning::default()
        };
        for samples in [20, 32, 50, 64, 100] {
            let mut learner = Learner::new(1, 1, Some(1), &settings(64));
            (0..samples).for_each(|y| learner.learn(&[1.0], y.into(), &settings(64)));
            let mut stored = learner.store();
            shorten(&mut stored, 32).unwrap();
            let learner = Learner::restore(stored).unwrap();
            assert!(learner.fits(1, &settings(32)), "{samples}");
            let window = learner.window();
            let labels = window
                .latest(64)
                .map(|row| window.row(row).next().unwrap().round() as i32);
            assert!(labels.eq((samples - 32).max(0)..samples), "{samples}");
        }
    }
}
