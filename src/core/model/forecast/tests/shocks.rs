//! A forecast in clock time through faults and lasting changes, with no second model to recover with.

use std::ops::Range;

use crate::engine::rig::*;

const STEP: Micros = 15 * MINUTE;
const A_DAY: usize = 96;
const BEFORE: usize = 14 * A_DAY;

/// The errors from the end of the training on. For the steps `during`, a sensor's value is multiplied
/// and shifted.
fn errors(during: Range<usize>, [factor, shift]: [f64; 2], days: usize) -> Vec<f64> {
    let mut rig = Rig::new("topic = 't'\nhorizon = '1h'\nstep = '15m'");
    let mut random = Random::new(7);
    let value_at = |step: usize| {
        let sound = daily(STEP * step as Micros) + 0.1 * random.normal();
        let spoilt = step
            .checked_sub(BEFORE)
            .is_some_and(|step| during.contains(&step));
        if spoilt {
            factor * sound + shift
        } else {
            sound
        }
    };
    let values: Vec<f64> = (0..BEFORE + days * A_DAY).map(value_at).collect();
    let mut errors = vec![f64::NAN; values.len() + 4];
    for made in rig.series(values.iter().copied(), STEP) {
        let step = ((made.time - START) / STEP) as usize;
        errors[step] = values.get(step).map_or(0.0, |actual| value(&made) - actual);
    }
    errors.split_off(BEFORE)
}

fn over(errors: &[f64], days: Range<usize>) -> f64 {
    rms(errors[days.start * A_DAY..days.end * A_DAY].iter().copied())
}

#[test]
fn a_jump_or_a_new_unit_costs_days() {
    let calm = errors(0..0, [1.0, 0.0], 9);
    for change in [[1.0, 50.0], [1.8, 32.0], [1000.0, 0.0], [0.001, 0.0]] {
        let errors = errors(0..usize::MAX, change, 9);
        let ratios =
            [2..5, 5..9].map(|days| over(&errors, days.clone()) / change[0] / over(&calm, days));
        // The prior still sees the days before the change. After one to a thousandth, the first ratio is 3.29.
        // After one to a thousandfold the second is 1.72, as the ensemble stays out while its window holds the jump.
        assert!(
            ratios[0] < 3.3 && ratios[1] < 1.85,
            "{change:?}: {ratios:?}"
        );
    }
}

#[test]
fn a_fault_that_passes_does_not_cost_what_was_learned() {
    let calm = errors(0..0, [1.0, 0.0], 9);
    for steps in [6, A_DAY] {
        for fault in [[0.0, 0.0], [1000.0, 0.0], [1.0, 50.0], [1.0, 4.0]] {
            let errors = errors(A_DAY - steps..A_DAY, fault, 9);
            let ratios = [2..5, 5..9].map(|days| over(&errors, days.clone()) / over(&calm, days));
            // The expected value takes a faulty day for that weekday's habit, which shows a week later: 1.66 after a
            // day that is 4 higher. After a day at a thousandfold, the ensemble stays out while its window holds it: 1.74.
            let later = if steps == A_DAY { 1.85 } else { 1.6 };
            assert!(
                ratios[0] < 3.0 && ratios[1] < later,
                "{steps} of {fault:?}: {ratios:?}"
            );
        }
    }
}
