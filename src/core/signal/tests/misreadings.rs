//! Totals that are wrong for hours, and large uses that are real.

use super::each;
use crate::engine::rig::*;
use crate::model::ChartSpan;

const STEP: Micros = 5 * MINUTE;
const DAYS: usize = 7;
const MODEL: &str = "topic = 't'\ncounter = true\nhorizon = '6h'\nstep = '1h'";

/// A home's water in cubic metres, every five minutes: taps by day, and a shower each morning.
fn water() -> Vec<f64> {
    let (mut random, mut litres) = (Random::new(1), 400_000);
    let total = |step: usize| {
        litres += match step % 288 {
            84 => 40 + random.below(15),
            78..276 if random.below(8) == 0 => 1 + random.below(8),
            _ => 0,
        };
        litres as f64 / 1000.0
    };
    (0..DAYS * 288).map(total).collect()
}

fn shift(totals: &mut [f64], by: f64) {
    totals.iter_mut().for_each(|total| *total += by);
}

fn run(totals: &[f64]) -> Rig {
    let mut rig = Rig::new(MODEL);
    for total in totals {
        rig.report("t", format!("{total:.3}"), STEP);
        rig.retrain();
    }
    rig
}

/// The use in each hour, as the history has it.
fn learned(rig: &Rig) -> Vec<(Micros, f64)> {
    let chart = rig.engine.look_back("m", "", ChartSpan::Week).unwrap();
    let points = chart.past.iter();
    points
        .filter_map(|point| Some((point.time.as_microsecond(), point.observed?)))
        .collect()
}

fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().reduce(f64::max).unwrap()
}

fn most_published(rig: &Rig) -> f64 {
    let made = rig.predictions();
    let actuals = each(&made[72..], |made| made.actual);
    let uppers = each(&made[72..], |made| Some(made.bounds?[1]));
    most([actuals, uppers].concat())
}

fn sum(hours: &[(Micros, f64)]) -> f64 {
    hours.iter().map(|(_, used)| used).sum()
}

#[test]
fn a_total_that_is_too_high_or_too_low_for_hours_is_no_use() {
    let clean = sum(&learned(&run(&water())));
    for error in [1.0, -1.0, 0.3, -0.09, 100.0, -100.0] {
        let mut totals = water();
        for (day, readings) in [(2, 6), (3, 36), (4, 200), (5, 20), (6, 12)] {
            shift(&mut totals[day * 288 + 100..][..readings], error);
        }
        let rig = run(&totals);
        assert!(most_published(&rig) < 0.15, "{error}");
        assert!((sum(&learned(&rig)) / clean - 1.0).abs() < 0.02, "{error}");
    }
}

#[test]
fn a_misreading_is_not_spread_because_the_taps_before_it_ran_at_even_intervals() {
    let mut totals = water();
    for (reading, rise) in [(0, 0.003), (11, 0.003), (22, 0.003), (33, 1.0), (50, -1.0)] {
        shift(&mut totals[5 * 288 + reading..], rise);
    }
    assert!(most_published(&run(&totals)) < 0.15);
}

#[test]
fn a_misreading_of_a_credible_size_is_unlearned_when_it_ends() {
    let clean = sum(&learned(&run(&water())));
    for readings in [5, 30] {
        let mut totals = water();
        shift(&mut totals[5 * 288 + 109..][..readings], 0.1);
        let hours = learned(&run(&totals));
        let peak = most(hours.iter().map(|(_, used)| *used));
        assert!(peak < 0.09, "{readings}");
        assert!((sum(&hours) / clean - 1.0).abs() < 0.02, "{readings}");
    }
}

#[test]
fn a_large_use_that_stays_is_learned_for_its_own_hour_and_the_next_counts_at_once() {
    let mut totals = water();
    shift(&mut totals[2 * 288 + 126..], 1.0);
    shift(&mut totals[4 * 288 + 126..], 1.2);
    // This one comes back, though such rises are known to be real by now.
    shift(&mut totals[6 * 288 + 126..][..30], 1.0);
    let rig = run(&totals);
    let large = learned(&rig).into_iter().filter(|(_, used)| *used > 0.5);
    let hours: Vec<_> = large.map(|(end, _)| (end - START) / HOUR).collect();
    assert_eq!(hours, [2 * 24 + 11, 4 * 24 + 11]);
    let used = totals[totals.len() - 1] - totals[0];
    assert!((sum(&learned(&rig)) / used - 1.0).abs() < 0.02);
    let (count, why) = rig.dropped(Reason::OutOfRange);
    assert!(count == 1 && why.contains("if it stays for a day"), "{why}");
}

#[test]
fn a_large_use_over_several_readings_counts_at_once() {
    let mut totals = water();
    for (reading, used) in [0.2, 0.9, 0.9, 0.4].into_iter().enumerate() {
        shift(&mut totals[(DAYS - 1) * 288 + 122 + reading..], used);
    }
    assert!(most_published(&run(&totals)) > 2.0);
}

#[test]
fn an_idle_meter_that_is_misread_for_hours_has_learned_no_use() {
    let mut totals = vec![400.0; 6 * 288];
    (2..5).for_each(|day| shift(&mut totals[day * 288 + 100..][..30], 1.0));
    assert_eq!(sum(&learned(&run(&totals))), 0.0);
}
