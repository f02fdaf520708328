//! The benchmark's own optimizer, against problems whose answers are known.

mod sfo;

use angd_math::random::Random;
use nalgebra::{DMatrix, DVector};
use sfo::Sfo;

/// The distance from a least-squares problem's solution after some passes, over that at the start.
fn least_squares(unknowns: usize, subfunctions: usize, rows: usize, passes: usize) -> f64 {
    let mut random = Random::new(1);
    let scale = |column: usize| 0.1f64.powf(column as f64 / unknowns as f64);
    let a = DMatrix::from_fn(subfunctions * rows, unknowns, |_, j| {
        scale(j) * random.normal()
    });
    let b = DVector::from_fn(a.nrows(), |_, _| random.normal());
    let solution = a.tr_mul(&a).cholesky().unwrap().solve(&a.tr_mul(&b));

    let mut sfo = Sfo::new(&vec![0.0; unknowns], subfunctions, random);
    for _ in 0..passes * subfunctions {
        let step = sfo.step(|index, x, gradient| {
            let a = a.rows(index * rows, rows);
            let error = a * DVector::from_column_slice(x) - b.rows(index * rows, rows);
            gradient.copy_from_slice(a.tr_mul(&error).as_slice());
            error.norm_squared() / 2.0
        });
        step.unwrap();
    }
    (sfo.position() - &solution).norm() / solution.norm()
}

#[test]
fn it_solves_least_squares_whose_subfunctions_disagree() {
    let distance = least_squares(8, 12, 30, 40);
    assert!(distance < 1e-6, "{distance}");
}

#[test]
fn it_does_so_in_a_subspace_that_keeps_collapsing() {
    let distance = least_squares(60, 6, 100, 150);
    assert!(distance < 1e-3, "{distance}");
}

#[test]
fn it_follows_rosenbrocks_valley() {
    let mut sfo = Sfo::new(&[-1.2, 1.0], 4, Random::new(2));
    for _ in 0..1000 {
        let step = sfo.step(|index, x, gradient| {
            // The tilts cancel in the sum.
            let (valley, tilt) = (x[1] - x[0] * x[0], index as f64 - 1.5);
            gradient[0] = -400.0 * valley * x[0] - 2.0 * (1.0 - x[0]) + tilt;
            gradient[1] = 200.0 * valley;
            100.0 * valley * valley + (1.0 - x[0]).powi(2) + tilt * x[0]
        });
        step.unwrap();
    }
    let distance = sfo.position().add_scalar(-1.0).norm();
    assert!(distance < 1e-4, "{distance}");
}

#[test]
fn a_value_that_is_not_a_number_stops_it() {
    assert!(
        Sfo::new(&[0.0], 2, Random::new(3))
            .step(|_, _, _| f64::NAN)
            .is_none()
    );
}
