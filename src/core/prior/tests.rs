//! The prior on signals whose best forecast is known, and its slopes against differences.

use std::f64::consts::TAU;

use angd_math::random::Random;

use super::blend::OUTPUTS;
use super::network::PriorForecast;
use super::{Blend, Outlook, Skill, View};

fn forecast(values: &[f64], day: usize, lead: usize) -> PriorForecast {
    let weekday = (values.len() - 1) as f64 / day as f64 % 7.0;
    let view = View::new(values, day as f64, Some(weekday));
    Outlook::new(view, &Skill::of(&view))
        .forecast([lead].into_iter())
        .remove(0)
}

/// The error and the coverage of forecasts from 200 moments after the first `young` steps.
fn score(values: &[f64], day: usize, lead: usize, young: usize) -> (f64, f64) {
    let (mut squares, mut inside) = (0.0, 0.0);
    for moment in 0..200 {
        let now = young + moment * 7919 % (values.len() - lead - young);
        let PriorForecast { mean, widths, .. } = forecast(&values[..=now], day, lead);
        let error = values[now + lead] - mean;
        squares += error * error;
        inside += f64::from((-widths[0]..=widths[1]).contains(&error));
    }
    ((squares / 200.0).sqrt(), inside / 200.0)
}

fn noisy(len: usize, signal: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut random = Random::new(len as u64);
    (0..len)
        .map(|step| signal(step as f64) + random.normal())
        .collect()
}

#[test]
fn a_day_in_noise_is_forecast_nearly_to_the_noise_at_every_step_and_lead() {
    for (day, lead) in [
        (4, 3),
        (24, 1),
        (24, 24),
        (24, 168),
        (96, 150),
        (288, 6),
        (1440, 30),
        (1440, 1440),
    ] {
        let days = (16_000 / day).min(50);
        let values = noisy(days * day, |step| {
            8.0 * (TAU * step / day as f64).sin().powi(3)
        });
        let (error, coverage) = score(&values, day, lead, days * day / 2);
        assert!(
            error < 1.2 && (0.8..0.98).contains(&coverage),
            "{day} {lead}: {error} {coverage}"
        );
    }
}

#[test]
fn a_random_walk_is_forecast_as_same_as_now_within_its_first_day() {
    let mut values = noisy(1400, |_| 0.0);
    (1..values.len()).for_each(|step| values[step] += values[step - 1]);
    for lead in [1, 9] {
        let (error, coverage) = score(&values, 1440, lead, 30);
        assert!(
            error < 1.2 * (lead as f64).sqrt() && coverage > 0.8,
            "{lead}: {error} {coverage}"
        );
    }
}

#[test]
fn a_weekend_is_foreseen_and_gaps_do_not_matter() {
    let office = |step: f64| {
        f64::from(step / 24.0 % 7.0 < 5.0 && (8.0..17.0).contains(&(step % 24.0))) * 20.0
    };
    let whole = noisy(24 * 50, office);
    assert!(score(&whole, 24, 24, 24 * 21).0 < 1.5);
    let mut values = whole[..24 * 42].to_vec();
    for lost in [100..180, 700..703, 850..900, 990..1000] {
        values[lost].fill(f64::NAN);
    }
    for lead in [4, 11, 24 * 5 + 11] {
        let miss = forecast(&values, 24, lead).mean - office((values.len() - 1 + lead) as f64);
        assert!(miss.abs() < 2.5, "{lead}: {miss}");
    }
}

#[test]
fn neither_the_unit_nor_the_origin_matters() {
    let values = noisy(500, |step| (step / 5.0).sin());
    let plain = forecast(&values, 24, 7);
    for (factor, origin) in [(1e-9, 0.0), (1e12, 0.0), (1.8, 1e6)] {
        let moved: Vec<f64> = values.iter().map(|value| factor * value + origin).collect();
        let guess = forecast(&moved, 24, 7);
        assert!(((guess.mean - origin) / factor - plain.mean).abs() < 1e-4);
        assert!((guess.widths[1] / factor - plain.widths[1]).abs() < 1e-4);
    }
    let flat = forecast(&[21.3; 500], 24, 7);
    assert_eq!((flat.mean, flat.widths), (21.3, [0.0; 2]));
}

#[test]
fn the_slopes_of_a_blend_are_its_differences() {
    let values = noisy(400, |step| 3.0 * (TAU * step / 24.0).sin());
    let mut random = Random::new(1);
    let view = View::new(&values, 24.0, None);
    let question = Outlook::new(view, &Skill::of(&view)).question(5);
    let mut outputs = [(); OUTPUTS].map(|()| random.normal());
    // Without a correction, the mean does not depend on the widths.
    let sides = OUTPUTS - 8;
    outputs[sides - 1] = 0.0;
    let mut slopes = [0.0; OUTPUTS];
    Blend::new(&question, &outputs).slopes(1.0, [2.0, 3.0], &mut slopes);
    for (output, slope) in slopes.into_iter().enumerate() {
        let [up, down] = [1e-5, -1e-5].map(|step| {
            let mut outputs = outputs;
            outputs[output] += step;
            let blend = Blend::new(&question, &outputs);
            let [below, above] = blend.widths();
            if output < sides {
                blend.mean
            } else {
                2.0 * below + 3.0 * above
            }
        });
        assert!(((up - down) / 2e-5 - slope).abs() < 1e-6, "{output}");
    }
}

#[test]
fn the_median_is_right_for_every_order_of_zeros_and_ones() {
    for count in 1..=7 {
        for bits in 0..1_u32 << count {
            let values = (0..count).flat_map(|bit| [f64::from(bits >> bit & 1), f64::NAN]);
            let lean = (2 * bits.count_ones()).cmp(&count) as i32;
            assert_eq!(super::view::median(values), 0.5 + 0.5 * f64::from(lean));
        }
    }
}
