//! What the judge makes of a few values.

use crate::signal::judge::Verdict::*;
use crate::signal::judge::{Judge, Verdict};
use crate::time::{DAY, HOUR, MINUTE, Micros};

/// A room between 19 and 23.
fn room() -> Judge {
    let mut judge = Judge::default();
    let value = |i: i32| (210.0 + 20.0 * (f64::from(i) / 40.0).sin()).round() / 10.0;
    assert!((0..600).all(|i| judge.judge(0, value(i)) == Trusted));
    judge
}

fn trusting(values: impl IntoIterator<Item = f64>) -> Judge {
    let mut judge = Judge::default();
    values.into_iter().for_each(|value| judge.believe(0, value));
    judge
}

fn verdicts<const N: usize>(mut judge: Judge, values: [f64; N]) -> [Verdict; N] {
    values.map(|value| judge.judge(0, value))
}

#[test]
fn a_fault_code_is_never_believed_however_long_or_often_it_comes() {
    let mut judge = room();
    for code in [65535.0, 85.0, -127.0, 1e30] {
        assert_eq!(judge.judge(0, code), Doubted);
        for _ in 0..20 {
            assert!((0..100).all(|_| judge.judge(0, code) == FaultCode));
            assert_eq!(judge.judge(0, 21.0), Trusted);
        }
    }
    assert!(judge.fault_codes().eq([65535.0, 85.0, -127.0, 1e30]));
}

#[test]
fn far_values_that_differ_are_real_from_the_third() {
    assert_eq!(
        verdicts(room(), [600.2, 599.1, 601.0, 580.0]),
        [Doubted, Doubted, Trusted, Trusted]
    );
    assert_eq!(
        verdicts(room(), [2010.0, 21.0, 1980.0, 21.0, 1500.0]),
        [Doubted, Trusted, Doubted, Trusted, Trusted]
    );
}

#[test]
fn a_load_that_stays_off_is_believed_and_a_brief_zero_is_not() {
    let zeros = verdicts(room(), [0.0; 13]);
    assert!(!zeros[..11].contains(&Trusted) && zeros[11..] == [Trusted; 2]);
}

#[test]
fn the_first_values_are_taken_back_only_if_they_stand_alone() {
    for (firsts, far) in [
        ([900.0, 900.0, 900.0], true),
        ([900.0, 700.0, 800.0], false),
    ] {
        let mut judge = Judge::default();
        for value in firsts.into_iter().chain((0..40).map(|i| f64::from(i % 9))) {
            judge.judge(0, value);
        }
        assert_eq!(judge.is_far(900.0), far);
    }
}

#[test]
fn a_signal_with_two_values_is_a_switch() {
    assert_eq!(
        verdicts(trusting([2.0; 100]), [2000.0, 2.0, 2000.0, 2.0, 2000.0]),
        [Doubted, Trusted, FaultCode, Trusted, Trusted]
    );
}

/// The verdict on the last of each run of `value`, with ordinary readings between them.
fn runs<const N: usize>(
    mut judge: Judge,
    ordinary: f64,
    value: f64,
    lengths: [usize; N],
) -> [Verdict; N] {
    lengths.map(|length| {
        judge.judge(0, ordinary);
        (0..length).map(|_| judge.judge(0, value)).last().unwrap()
    })
}

fn switch(positions: &[f64]) -> Judge {
    trusting(positions.iter().copied().cycle().take(200))
}

#[test]
fn a_load_that_reports_its_rating_exactly_is_real_from_its_third_long_run() {
    assert_eq!(
        runs(room(), 21.0, 2000.0, [60, 5, 60, 60]),
        [FaultCode, FaultCode, FaultCode, Trusted]
    );
}

#[test]
fn a_switch_may_have_a_new_position_but_not_a_fault_code() {
    assert_eq!(
        runs(switch(&[0.0, 1.0]), 0.0, 3.0, [2, 2, 2]),
        [FaultCode, FaultCode, Trusted]
    );
    assert_eq!(runs(switch(&[1.0]), 1.0, -1.0, [20]), [Trusted]);
    for code in [65535.0, 6.5535, -127.0, -200.0, 999.9] {
        let level = if code == 6.5535 { 0.0021 } else { 21.0 };
        let verdicts = runs(switch(&[level]), level, code, [20; 4]);
        assert_eq!(verdicts, [FaultCode; 4], "{code}");
    }
}

#[test]
fn fault_codes_do_not_bear_each_other_out_and_a_negative_one_is_no_state() {
    assert_eq!(
        verdicts(room(), [85.0, 127.0, 255.0, 85.0]),
        [Doubted, Doubted, Doubted, FaultCode]
    );
    assert_eq!(runs(room(), 21.0, -1.0, [20; 4]), [FaultCode; 4]);
}

#[test]
fn a_fault_code_at_the_start_is_found_out_however_long_it_lasted() {
    for (code, start) in [(85.0, vec![0, 20]), (-127.0, (0..300).collect())] {
        let mut judge = Judge::default();
        for i in 0..400 {
            let usual = 21.0 + f64::from(i % 20) / 10.0;
            judge.judge(0, if start.contains(&i) { code } else { usual });
        }
        assert!(judge.is_far(code), "{code}");
    }
}

/// A plug on standby, at 2 to 4 W.
fn plug() -> Judge {
    trusting((0..600).map(|i| f64::from(20 + i % 21) / 10.0))
}

/// The first day, counted from 1, on which `value` is believed. Each day it comes at these `minutes`, a
/// `drift` later than the day before, and an ordinary reading ends it at the last of them.
fn day_believed(mut judge: Judge, value: f64, minutes: &[Micros], drift: Micros) -> Option<Micros> {
    let (ordinary, (end, minutes)) = (judge.magnitude(), minutes.split_last().unwrap());
    (1..30).find(|day| {
        let time = |minute: &Micros| day * (DAY + drift) + minute * MINUTE;
        let is_trusted = |minute| judge.judge(time(minute), value) == Trusted;
        let believed = minutes.iter().any(is_trusted);
        judge.judge(time(end), ordinary);
        believed
    })
}

const AN_HOUR: [Micros; 7] = [0, 10, 20, 30, 40, 50, 60];

#[test]
fn an_exact_load_is_real_once_it_has_lasted_three_times_or_keeps_to_a_timer() {
    assert_eq!(day_believed(plug(), 3000.0, &AN_HOUR, HOUR), Some(3));
    assert_eq!(day_believed(plug(), 3000.0, &[0, 60], HOUR), Some(4));
    assert_eq!(day_believed(plug(), 3000.0, &[0, 2], MINUTE), Some(4));
    assert_eq!(day_believed(plug(), 3000.0, &[0, 5, 10], HOUR), None);
}

#[test]
fn an_exact_zero_is_real_only_if_it_is_repeated() {
    assert_eq!(day_believed(room(), 0.0, &AN_HOUR, HOUR), Some(3));
    assert_eq!(day_believed(room(), 0.0, &[0, 60], 0), None);
}

#[test]
fn the_digits_of_a_short_code_are_real_where_they_cannot_be_that_code() {
    for rating in [850.0, 8500.0, 1280.0, 2550.0] {
        let day = day_believed(plug(), rating, &AN_HOUR, 0);
        assert_eq!(day, Some(3), "{rating}");
    }
    assert_eq!(day_believed(room(), 850.0, &AN_HOUR, 0), Some(3));
    assert_eq!(runs(switch(&[400.0]), 400.0, 850.0, [12]), [Trusted]);
}

#[test]
fn a_code_is_not_believed_for_lasting_or_for_being_punctual() {
    for code in [85.0, 185.0, -127.0, 255.0, 4095.0, 65535.0, 999.0, -50.0] {
        for judge in [room(), plug()] {
            assert_eq!(day_believed(judge, code, &AN_HOUR, 0), None, "{code}");
        }
    }
    for per_degree in [10, 100, 1000] {
        let judge = trusting((0..600).map(|i| f64::from((40 + i % 20) * per_degree / 10)));
        let code = f64::from(85 * per_degree);
        assert_eq!(day_believed(judge, code, &AN_HOUR, 0), None, "{code}");
    }
}
