//! Sums whose terms come in either order, at other rates, late, or not at all.

use super::each;
use crate::engine::rig::*;

const TIMED: &str =
    "topic = 'a'\ntarget = 'v'\ntime = 't'\nadd = [{ topic = 'b', field = 'v', time = 't' }]";
const UNTIMED: &str = "topic = 'a'\ntarget = 'v'\nadd = [{ topic = 'b', field = 'v' }]";
const LAG: Micros = SECOND / 20;

fn next(source: &str) -> Rig {
    Rig::new(&format!("{source}\nhorizon = 1"))
}

/// It steps at every third round.
fn load(round: i64) -> f64 {
    if round / 3 % 2 == 0 { 20.0 } else { 100.0 }
}

fn reading(time: Micros, value: f64) -> serde_json::Value {
    json!({"t": timestamp(time), "v": value})
}

fn observed(rig: &Rig) -> Vec<f64> {
    each(&rig.predictions(), |made| made.observed)
}

fn doubled(rounds: std::ops::Range<i64>) -> Vec<f64> {
    rounds.map(|round| 2.0 * load(round)).collect()
}

/// A round each minute, in which the second topic reports `lag` after the first.
fn live(rig: &mut Rig, rounds: std::ops::Range<i64>, [first, second]: [&str; 2], lag: Micros) {
    for round in rounds {
        let reading = reading(START + round * MINUTE, load(round));
        rig.report(first, &reading, lag);
        rig.report(second, &reading, MINUTE - lag);
    }
}

#[test]
fn meters_that_step_together_are_summed_together_in_either_order() {
    for source in [TIMED, UNTIMED] {
        for order in [["a", "b"], ["b", "a"]] {
            for lag in [0, LAG, 8 * SECOND] {
                let mut rig = next(source);
                live(&mut rig, 0..40, order, lag);
                // A term that has never been heard is not waited for long.
                let first = i64::from(order[0] == "a" && lag > SECOND);
                let sums = doubled(first..40);
                assert_eq!(observed(&rig), sums, "{source} {order:?} {lag}");
            }
        }
    }
}

#[test]
fn a_recording_is_summed_by_its_times_however_far_one_side_is_ahead() {
    for order in [["a", "b"], ["b", "a"]] {
        for lead in [1, 7, 72] {
            let mut rig = next(TIMED);
            for hours in (0..72).collect::<Vec<_>>().chunks(lead) {
                for topic in order {
                    for &hour in hours {
                        let time = START - 9 * DAY + hour * HOUR;
                        rig.report(topic, reading(time, load(hour)), SECOND / 1000);
                    }
                }
            }
            assert_eq!(observed(&rig), doubled(0..72), "{order:?} {lead}");
        }
    }
}

#[test]
fn a_backlog_is_summed_round_by_round() {
    for source in [TIMED, UNTIMED] {
        for order in [["a", "b"], ["b", "a"]] {
            let mut rig = Rig::new(&format!("{source}\nhorizon = '1m'\nstep = '1m'"));
            live(&mut rig, 0..20, order, LAG);
            rig.outage(20 * MINUTE - SECOND);
            for round in 20..40 {
                for topic in order {
                    rig.send(topic, reading(START + round * MINUTE, load(round)));
                    rig.now += 100;
                }
            }
            rig.wait(START + 40 * MINUTE - rig.now);
            live(&mut rig, 40..50, order, LAG);
            let labels = each(&rig.predictions(), |made| made.actual);
            assert_eq!(labels, doubled(0..50), "{source} {order:?}");
        }
    }
}

#[test]
fn a_faster_or_slower_term_gives_its_value_of_the_moment() {
    for source in [TIMED, UNTIMED] {
        for [own, term] in [[1, 3], [3, 1], [6, 1]] {
            let mut rig = next(source);
            for round in 0..90 {
                for (topic, every) in [("a", own), ("b", term)] {
                    if round % every == 0 {
                        rig.send(topic, reading(START + round * MINUTE, load(round)));
                    }
                    rig.wait(LAG);
                }
                rig.wait(MINUTE - 2 * LAG);
            }
            let sums: Vec<_> = doubled(0..90).into_iter().step_by(own as usize).collect();
            assert_eq!(observed(&rig), sums, "{source} {own} {term}");
        }
    }
}

#[test]
fn a_term_that_comes_first_is_not_waited_for() {
    for source in [TIMED, UNTIMED] {
        let mut rig = next(source);
        live(&mut rig, 0..10, ["b", "a"], 3 * SECOND);
        let reading = reading(rig.now, 20.0);
        rig.report("b", &reading, 3 * SECOND);
        assert_eq!(rig.send("a", &reading).len(), 1);
    }
}

#[test]
fn an_input_that_is_a_sum_is_whole_when_its_label_comes() {
    for time in ["", "time = 't',"] {
        let mut rig = Rig::new(&format!(
            "topic = 'y'\ntarget = 'v'\ninputs = [{{ topic = 'a', field = 'v', {time} add = [{{ topic = 'b', {time} field = 'v' }}] }}]"
        ));
        let mut random = Random::new(1);
        for _ in 0..400 {
            let (now, a, b) = (rig.now, random.uniform(), random.uniform());
            rig.report("a", reading(now, a), LAG);
            rig.report("y", reading(now, a + b), LAG);
            rig.report("b", reading(now, b), MINUTE);
        }
        assert!(rig.status().score.unwrap().error < 0.05, "{time}");
    }
}

#[test]
fn the_totals_of_two_meters_give_the_sum_of_their_rates() {
    for source in [TIMED, UNTIMED] {
        let (mut rig, mut total) = (next(&format!("{source}\ncounter = true")), 5000.0);
        for round in 0..60 {
            total += load(round) / 60.0;
            let reading = reading(rig.now, total);
            rig.report("a", &reading, LAG);
            rig.report("b", &reading, MINUTE - LAG);
        }
        let rates: Vec<_> = observed(&rig).into_iter().map(f64::round).collect();
        assert_eq!(rates[rates.len() - 50..], doubled(10..60), "{source}");
    }
}

#[test]
fn a_silent_term_is_named_and_its_last_value_is_no_label() {
    for source in [TIMED, UNTIMED] {
        let mut rig = Rig::new(&format!("{source}\nhorizon = '5m'\nstep = '1m'"));
        rig.report("a", reading(START - MINUTE, 20.0), 2 * SECOND);
        assert_eq!(rig.status().waiting_for, ["v on b"]);
        live(&mut rig, 0..200, ["a", "b"], LAG);
        assert_eq!(rig.status().state, InstanceState::Predicting);
        live(&mut rig, 200..205, ["a", "other"], LAG);
        let (status, made) = (rig.status(), rig.predictions().len());
        assert_eq!(status.state, InstanceState::Stale);
        assert_eq!(status.stale, ["v on b"]);
        live(&mut rig, 205..230, ["a", "other"], LAG);
        assert_eq!(rig.status().learned, status.learned);
        assert_eq!(rig.predictions().len(), made);
        live(&mut rig, 230..232, ["a", "b"], LAG);
        assert_eq!(rig.status().state, InstanceState::Predicting);
        assert_eq!(observed(&rig).last(), Some(&(2.0 * load(231))));
    }
}

#[test]
fn a_recording_whose_term_ends_is_stale_at_once() {
    let mut rig = next(TIMED);
    for hour in 0..60 {
        for topic in if hour < 50 { &["a", "b"][..] } else { &["a"] } {
            let time = START - 9 * DAY + hour * HOUR;
            rig.report(topic, reading(time, load(hour)), 1000);
        }
    }
    rig.wait(10 * MINUTE);
    assert_eq!(rig.status().stale, ["v on b"]);
}

#[test]
fn a_forecast_goes_on_while_its_input_lacks_a_term() {
    let mut rig =
        Rig::new("topic = 't'\nhorizon = 1\ninputs = [{ topic = 'a', add = [{ topic = 'b' }] }]");
    for round in 0..100 {
        rig.send("a", load(round));
        rig.send(if round < 50 { "b" } else { "other" }, load(round));
        rig.report("t", load(round), MINUTE);
    }
    assert_eq!(rig.predictions().len(), 100);
    assert_eq!(rig.status().state, InstanceState::Predicting);
    assert_eq!(rig.status().stale, ["b"]);
}

#[test]
fn a_reading_that_waits_for_its_term_survives_a_restart() {
    let mut rig = next(TIMED);
    live(&mut rig, 0..9, ["a", "b"], LAG);
    let reading = reading(rig.now, load(9));
    rig.send("a", &reading);
    let mut restarted = next(TIMED).engine;
    for id in rig.engine.changed() {
        restarted
            .restore(&rig.engine.checkpoint(&id).unwrap())
            .unwrap();
    }
    rig.engine = restarted;
    rig.send("b", &reading);
    assert_eq!(observed(&rig), doubled(0..10));
}
