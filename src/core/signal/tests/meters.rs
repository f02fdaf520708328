//! Totals that spike, reboot, repeat, tick coarsely and fall.

use super::each;
use crate::engine::rig::*;
use crate::signal::judge::Judge;
use crate::signal::meter::Meter;

const STEP: Micros = 5 * MINUTE;

fn rig(settings: &str) -> Rig {
    Rig::new(&format!("topic = 't'\ncounter = true\n{settings}"))
}

/// About 1 kW, every five minutes.
fn totals(days: usize, random: &mut Random) -> Vec<f64> {
    let mut total = 12_000.0;
    let reading = |step: usize| {
        total += (1.0 + 0.5 * (TAU * step as f64 / 288.0).sin() + 0.05 * random.normal()) / 12.0;
        (1000.0 * total).round() / 1000.0
    };
    (0..days * 288).map(reading).collect()
}

#[track_caller]
fn assert_between(made: &[Prediction], low: f64, high: f64) {
    assert!(made.len() > 100);
    for made in made {
        let mut rates = numeric(made).observed.into_iter().chain([value(made)]);
        assert!(rates.all(|rate| (low..high).contains(&rate)), "{made:?}");
    }
}

#[test]
fn a_total_that_spikes_and_returns_gives_no_false_rate() {
    let mut random = Random::new(1);
    let mut totals = totals(10, &mut random);
    (1..9).for_each(|day| totals[300 * day] += 200.0 + 200.0 * random.uniform());
    assert_between(&rig("horizon = '1h'").series(totals, STEP), 0.2, 2.0);
}

#[test]
fn a_meter_that_reboots_gives_no_false_rate() {
    let mut totals = totals(10, &mut Random::new(2));
    for at in (1..9).map(|day| 300 * day) {
        let lost = totals[at + 1] - totals[at - 1] + 0.001;
        totals[at + 1..].iter_mut().for_each(|total| *total -= lost);
        totals[at] = 0.0;
    }
    assert_between(&rig("horizon = '30m'").series(totals, STEP), 0.2, 2.0);
}

#[test]
fn an_idle_meter_that_spikes_stays_idle() {
    let mut totals = [5000.0; 600];
    (totals[150], totals[350], totals[550]) = (5450.0, 5650.0, 5850.0);
    assert_between(&rig("horizon = '30m'").series(totals, STEP), 0.0, 1e-9);
}

#[test]
fn coarse_ticks_give_the_steady_load_behind_them() {
    let totals =
        (0..4 * 1440).map(|minute| (123_456.7 + f64::from(minute) * 8.0 / 600.0).floor() / 100.0);
    let made = rig("horizon = '15m'\nstep = '1m'").series(totals, MINUTE);
    // The first ticks give a rough rate, which the same hour of the next two days is expected to have too.
    for day in made[1440..].chunks(1440) {
        assert_between(&day[180..], 0.007, 0.009);
    }
}

#[test]
fn a_total_that_is_repeated_between_its_updates_gives_the_steady_load() {
    for (step, repeats) in [
        ("10m", &[299][..]),
        ("1m", &[299]),
        ("5m", &[40, 95, 170, 280]),
    ] {
        let mut rig = rig(&format!("horizon = '1h'\nstep = '{step}'"));
        for report in 0..600 {
            let total = (1000.0 * (50.0 + report as f64 / 12.0)).round() / 1000.0;
            for second in [0].iter().chain(repeats) {
                rig.wait(START + report * STEP + second * SECOND - rig.now);
                rig.send("t", total);
            }
        }
        // On the second day, the first one's start is all that is known of that hour.
        assert_between(&rig.predictions()[100..], 0.8, 1.1);
    }
}

#[test]
fn a_load_that_switches_is_observed_as_it_is() {
    let (mut random, mut total) = (Random::new(3), 700.0);
    let rate = |i| match i % 30 {
        0..17 => 2.0 + 0.04 * random.normal(),
        _ => 0.0,
    };
    let rates: Vec<f64> = (0..900).map(rate).collect();
    let totals = rates.iter().map(|rate| {
        total += rate / 12.0;
        (1000.0 * total).round() / 1000.0
    });
    let made = rig("horizon = '30m'").series(totals, STEP);
    for (made, rate) in made.iter().rev().zip(rates.iter().rev()).take(800) {
        let observed = numeric(made).observed.unwrap();
        assert!((observed - rate).abs() < 0.02, "{made:?} for {rate}");
    }
}

#[test]
fn a_net_meters_export_is_forecast() {
    let (mut random, mut total) = (Random::new(4), 5000.0);
    let totals = (0..20 * 96).map(|i| {
        let exports = (40..64).contains(&(i % 96));
        let rate = if exports { -2.0 } else { 1.0 };
        total += rate * (1.0 + 0.05 * random.normal()) / 4.0;
        total
    });
    let made = rig("horizon = '6h'\nstep = '15m'").series(totals, 15 * MINUTE);
    let values: Vec<f64> = made[made.len() - 16 * 96..].iter().map(value).collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    assert!((mean - 0.25).abs() < 0.1, "{mean}");
    assert!(values.iter().any(|value| *value < -1.5));
}

/// The rates for hourly totals, after forty hours of about 2 that end at 100. A dash stands for none.
fn rates(totals: &[f64]) -> String {
    let (mut meter, mut judge) = (Meter::default(), Judge::default());
    let start = (-40..=0)
        .map(|hour| 100.0 + 2.0 * f64::from(hour) + if hour % 3 == -2 { 0.25 } else { 0.0 });
    let read = |(total, hour)| {
        let Some((rate, _)) = meter.read((hour * HOUR, total), &mut judge, true) else {
            return "-".to_owned();
        };
        judge.believe(0, rate);
        rate.to_string()
    };
    let totals = start.chain(totals.iter().copied());
    totals.zip(0..).map(read).collect::<Vec<_>>()[41..].join(" ")
}

#[test]
fn a_glitch_that_is_undone_makes_no_rate() {
    assert_eq!(rates(&[0.0, 0.0, 106.0]), "- - 2");
    assert_eq!(
        rates(&[400.0, 104.0, 420.0, 108.0, 390.0, 112.0, 410.0, 116.0]),
        "- 2 - 2 - 2 - 2"
    );
}

#[test]
fn a_reset_a_reboot_or_another_meter_counts_on_from_the_new_total() {
    assert_eq!(rates(&[1.0, 3.0, 5.0]), "- 2 2");
    assert_eq!(rates(&[0.0, 99.5, 101.5]), "- - 2");
    assert_eq!(rates(&[9000.0, 9002.0]), "- 2");
}

#[test]
fn a_meter_that_stands_still_has_a_rate_of_zero_and_no_less_once_it_runs() {
    assert_eq!(rates(&[100.0, 100.0, 102.0]), "0 0 2");
    assert_eq!(rates(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0]), "- - - - 0 0 2");
}

#[test]
fn a_large_load_and_an_export_are_real_once_they_go_on() {
    assert_eq!(rates(&[400.0, 700.0, 1000.0]), "- 300 300");
    assert_eq!(
        rates(&[96.0, 92.0, 88.0, 84.0, 86.0, 82.0]),
        "- - - -4 2 -4"
    );
}

#[test]
fn a_total_that_is_zero_or_a_code_for_a_while_again_and_again_gives_no_false_rate() {
    for code in [0.0, 65535.0] {
        let mut totals = totals(10, &mut Random::new(5));
        (1..9).for_each(|day| totals[300 * day..][..6].fill(code));
        assert_between(&rig("horizon = '30m'").series(totals, STEP), 0.0, 2.5);
    }
}

#[test]
fn the_rates_add_up_to_the_total() {
    let bursts = |minute: usize, random: &mut Random| match (minute % 1440, random.below(60)) {
        (400, _) => 90.0,
        (_, 0) => 2.0 + 10.0 * random.uniform(),
        _ => 0.0,
    };
    let cycling = |minute: usize, _: &mut Random| if minute % 50 < 20 { 0.15 } else { 0.003 };
    for usage in [&bursts as &dyn Fn(usize, &mut Random) -> f64, &cycling] {
        let (mut random, mut total) = (Random::new(6), 9000.0);
        let totals: Vec<f64> = (0..5 * 1440)
            .map(|minute| {
                total += usage(minute, &mut random);
                total.floor()
            })
            .collect();
        let made = rig("horizon = '10m'\nstep = '1m'").series(totals.clone(), MINUTE);
        let later = made
            .iter()
            .filter(|made| made.issued > START + 300 * MINUTE);
        let sum = later.filter_map(|made| numeric(made).actual).sum::<f64>() / 60.0;
        let used = totals[totals.len() - 1] - totals[300];
        assert!((sum / used - 1.0).abs() < 0.02, "{sum} for {used}");
    }
}

#[test]
fn rain_that_ends_at_the_daily_reset_does_not_go_on() {
    let totals = (0..20 * 24).map(|hour| match hour % 24 {
        0..10 => 0.0,
        10..16 => 0.2,
        16..23 => 1.7,
        _ => 3.2,
    });
    let made = rig("horizon = '1h'\nstep = '1h'").series(totals, HOUR);
    let rates = each(&made, |made| made.actual);
    let ten_days: f64 = rates[rates.len() - 240..].iter().sum();
    assert!((ten_days / 32.0 - 1.0).abs() < 0.02, "{ten_days}");
}
