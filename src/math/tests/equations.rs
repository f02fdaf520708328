//! Each optimizer against its equations, worked with finite differences and dense matrices.

use nalgebra::{DMatrix, DVector};

use super::*;

const PRIOR: f64 = 0.02;
const RATE: f64 = 0.01;
/// Batches that leave lanes empty, fill them, and take several groups.
const BATCHES: [usize; 5] = [3, 10, 1, 24, 13];

fn shapes() -> [Shape; 5] {
    [
        shape(4, &[12], 1, true),
        shape(2, &[5], 2, false),
        shape(3, &[9, 4, 3], 4, true),
        shape(7, &[], 1, false),
        shape(2, &[], 3, true),
    ]
}

/// The summed Fisher matrix (equations 13 and 14) and gradient of the log likelihood.
fn fisher_and_gradient(network: &Network, batch: Batch) -> (DMatrix<f64>, DVector<f64>) {
    const H: f64 = 1e-5;
    let size = network.weights().len();
    let (mut fisher, mut gradient) = (DMatrix::zeros(size, size), DVector::zeros(size));
    let classifies = batch.likelihood == Likelihood::Softmax;
    for sample in batch.parts(1) {
        let f = |weight: usize, shift: f64| {
            let mut network = network.clone();
            network.weights_mut()[weight] += shift;
            let mut out = output(&network, sample.x);
            if classifies {
                softmax(&mut out);
            }
            DVector::from_vec(out)
        };
        let slopes: Vec<_> = (0..size)
            .map(|i| (f(i, H) - f(i, -H)) / (2.0 * H))
            .collect();
        for (class, &f) in f(0, 0.0).iter().enumerate() {
            let slope = DVector::from_fn(size, |i, _| slopes[i][class]);
            fisher += &slope * slope.transpose() / if classifies { f } else { 1.0 };
            if !classifies {
                gradient += slope * (sample.y[0] - f);
            } else if class == sample.y[0] as usize {
                gradient += slope / f;
            }
        }
    }
    (fisher, gradient)
}

/// Compares every step of two passes with `step`, which is given the state that `start` made
/// from the identity at the start of the pass, the network, and the batch.
fn check<T>(
    tuning: Tuning,
    start: impl Fn(DMatrix<f64>) -> T,
    step: impl Fn(&mut T, u64, &Network, Batch) -> DVector<f64>,
) {
    for shape in shapes() {
        let random = &mut Random::new(3);
        let mut network = rough_network(&shape, random);
        let mut optimizer = Optimizer::new(&tuning, &shape);
        let mut steps = 0;
        for pass in 0..2 {
            optimizer.begin_pass(100);
            let mut state = start(DMatrix::identity(shape.parameters(), shape.parameters()));
            for samples in BATCHES {
                steps += 1;
                let problem = TestProblem::new(&shape, samples, random);
                let expected = step(&mut state, steps, &network, problem.batch());
                let (before, loss) = (weights(&network), problem.loss(&network));
                let found = optimizer.update(&mut network, &problem.batch()).unwrap();
                let case = (&shape, pass, samples);
                if tuning.method != Method::AngOnline || samples == 1 {
                    assert_close(&[found], &[loss], 1e-10, case);
                }
                let moved = weights(&network) - before;
                assert_close(moved.as_slice(), expected.as_slice(), 1e-6, case);
            }
        }
    }
}

fn weights(network: &Network) -> DVector<f64> {
    DVector::from_column_slice(network.weights())
}

fn with_rate(method: Method) -> Tuning {
    Tuning {
        rate: Some(RATE),
        prior: Some(PRIOR),
        ..tuning(method)
    }
}

/// The noise variance that a batch is weighed by. It outlives a pass, but not a network.
#[derive(Default)]
struct Noise(std::cell::Cell<f64>);

impl Noise {
    fn weigh(&self, t: u64, network: &Network, batch: Batch) -> (DMatrix<f64>, DVector<f64>) {
        let (fisher, gradient) = fisher_and_gradient(network, batch);
        if batch.likelihood == Likelihood::Softmax {
            return (fisher, gradient);
        }
        let noise = if t == 1 { 1.0 } else { self.0.get() };
        let loss = mean_loss(network, batch);
        let kept = 0.98f64.powf(batch.y.len() as f64 / 8.0);
        self.0.set(loss + kept * (noise - loss));
        (fisher / noise, gradient / noise)
    }
}

#[test]
fn ang_steps_by_the_direct_inverse_of_the_summed_fisher() {
    let noise = Noise::default();
    check(
        tuning(Method::Ang),
        |identity| identity / 0.03,
        |sum, t, network, batch| {
            let (fisher, gradient) = noise.weigh(t, network, batch);
            *sum += fisher;
            sum.clone().try_inverse().unwrap() * gradient
        },
    );
}

#[test]
fn sng_is_suns_equation_16() {
    let noise = Noise::default();
    let schedule = RobbinsMonro::new(3.0, 0.7).ok();
    check(
        Tuning {
            schedule,
            prior: Some(PRIOR),
            ..tuning(Method::Sng)
        },
        |identity| (identity / PRIOR, 0.0),
        |(sum, seen), t, network, batch| {
            let (fisher, gradient) = noise.weigh(t, network, batch);
            let count = batch.y.len() as f64;
            *sum += fisher;
            *seen += count;
            let inverse = (&*sum / *seen).try_inverse().unwrap();
            (3.0 + t as f64).powf(-0.7) * inverse * gradient / count
        },
    );
}

#[test]
fn ang_paper_is_algorithm_1() {
    check(
        Tuning {
            rate: Some(RATE),
            ..tuning(Method::AngPaper)
        },
        |identity| (&identity / identity.trace(), 0.0),
        |(p, k), _, network, batch| {
            let (fisher, gradient) = fisher_and_gradient(network, batch);
            *k += 1.0;
            let (k, mean) = (*k, fisher / batch.y.len() as f64);
            *p = (1.0 + 1.0 / k) * &*p - (1.0 / k + 1.0 / (k * k)) * &*p * mean * &*p;
            RATE * &*p * gradient
        },
    );
}

#[test]
fn ang_online_is_equations_15_and_16() {
    check(
        with_rate(Method::AngOnline),
        |identity| (identity * PRIOR, 0.0),
        |(p, t), _, network, batch| {
            let mut moved = network.clone();
            for sample in batch.parts(1) {
                let (fisher, gradient) = fisher_and_gradient(&moved, sample);
                *t += 1.0;
                *p = (1.0 + 1.0 / *t) * &*p - &*p * fisher * &*p / *t;
                let next = weights(&moved) + RATE * &*p * gradient;
                moved.weights_mut().copy_from_slice(next.as_slice());
            }
            weights(&moved) - weights(network)
        },
    );
}

#[test]
fn sgd_is_equation_10() {
    let step = |_: &mut (), _, network: &Network, batch: Batch| {
        RATE * fisher_and_gradient(network, batch).1
    };
    check(with_rate(Method::Sgd), drop, step);
}

#[test]
fn adam_is_kingma_and_bas() {
    let moments = std::cell::RefCell::new(Vec::new());
    check(with_rate(Method::Adam), drop, |(), t, network, batch| {
        let gradient = fisher_and_gradient(network, batch).1 / batch.y.len() as f64;
        let mut moments = moments.borrow_mut();
        if t == 1 {
            *moments = vec![(0.0, 0.0); gradient.len()];
        }
        DVector::from_fn(gradient.len(), |i, _| {
            let (m, v) = &mut moments[i];
            *m = 0.9 * *m + 0.1 * gradient[i];
            *v = 0.999 * *v + 0.001 * gradient[i].powi(2);
            let m = *m / (1.0 - 0.9f64.powi(t as i32));
            let v = *v / (1.0 - 0.999f64.powi(t as i32));
            RATE * m / (v.sqrt() + 1e-8)
        })
    });
}

#[test]
fn ang_block_keeps_each_units_block_of_the_inverse() {
    let (shape, random) = (shape(3, &[9, 4], 1, true), &mut Random::new(4));
    let sizes = [[4; 9].as_slice(), &[10; 4], &[8]].concat();
    let unit: Vec<_> = (sizes.iter().enumerate())
        .flat_map(|(unit, &size)| vec![unit; size])
        .collect();
    let mut network = rough_network(&shape, random);
    let mut optimizer = Optimizer::new(&tuning(Method::AngBlock), &shape);
    let mut p = DMatrix::identity(unit.len(), unit.len()) * 0.03;
    let noise = Noise::default();
    for (t, samples) in (1..).zip([8, 1, 5, 8, 8]) {
        let (problem, before) = (TestProblem::new(&shape, samples, random), weights(&network));
        let (fisher, gradient) = noise.weigh(t, &network, problem.batch());
        p = (p.try_inverse().unwrap() + fisher).try_inverse().unwrap();
        optimizer.update(&mut network, &problem.batch()).unwrap();
        let moved = weights(&network) - before;
        assert_close(moved.as_slice(), (&p * gradient).as_slice(), 1e-6, t);
        p = p.map_with_location(|i, j, value| if unit[i] == unit[j] { value } else { 0.0 });
    }
}

#[test]
fn a_batchs_loss_and_gradient_are_those_of_its_samples() {
    for shape in shapes() {
        let random = &mut Random::new(6);
        let network = rough_network(&shape, random);
        let problem = TestProblem::new(&shape, 11, random);
        let mut gradient = vec![f64::NAN; shape.parameters()];
        for gradient in [None, Some(gradient.as_mut_slice())] {
            let loss = evaluate(&network, &problem.batch(), gradient);
            assert_close(&[loss], &[problem.loss(&network)], 1e-12, &shape);
        }
        let expected = fisher_and_gradient(&network, problem.batch()).1 / 11.0;
        assert_close(&gradient, expected.as_slice(), 1e-7, &shape);
    }
}
