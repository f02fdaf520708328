//! Silence, backlogs, and clocks that disagree.

use super::timed;
use crate::engine::rig::*;

const ROOM: &str = "topic = 't'\nhorizon = '30m'";
const STEP: Micros = 5 * MINUTE;

fn report_daily(rig: &mut Rig, readings: usize) -> Vec<Prediction> {
    (0..readings)
        .flat_map(|_| rig.report("t", daily(rig.now), STEP))
        .collect()
}

#[test]
fn a_sensor_that_dies_on_its_first_day_is_stale() {
    let mut rig = Rig::new(ROOM);
    rig.series((0..20).map(f64::from), SECOND / 2);
    rig.wait(10 * SECOND);
    assert_eq!(rig.status().state, InstanceState::Stale);
}

#[test]
fn angds_own_outages_do_not_make_a_sensor_one_that_reports_on_change() {
    let mut rig = Rig::new(ROOM);
    for _ in 0..5 {
        report_daily(&mut rig, 15);
        rig.outage(HOUR);
        rig.wait(MINUTE);
    }
    report_daily(&mut rig, 15);
    assert!(rig.wait(DAY).len() <= 4 && rig.status().state == InstanceState::Stale);
}

#[test]
fn the_time_that_angd_was_away_is_a_gap_also_for_a_value_that_holds() {
    let mut rig = Rig::new(&format!("{ROOM}\ntarget = 'y'\ntime = 'at'\nstale = '1d'"));
    let report = |rig: &mut Rig| rig.report("t", timed(daily(rig.now), rig.now), STEP);
    (0..100).for_each(|_| _ = report(&mut rig));
    let learned = rig.status().learned;
    rig.outage(10 * HOUR);
    assert!(report(&mut rig).len() <= 2 && rig.status().learned == learned);
}

#[test]
fn a_regular_sensors_backlog_is_placed_by_its_cadence() {
    for counter in [false, true] {
        let model = format!("{ROOM}\ncounter = {counter}");
        let reading = |time: Micros| {
            let minutes = (time - START) as f64 / MINUTE as f64;
            daily(time) + if counter { minutes } else { 0.0 }
        };
        let [unbroken, broken] = [0, 40].map(|queued| {
            let mut rig = Rig::new(&model);
            (0..300).for_each(|_| _ = rig.report("t", reading(rig.now), STEP));
            let began = rig.now;
            rig.outage((queued * STEP - MINUTE).max(0));
            (0..queued).for_each(|i| _ = rig.report("t", reading(began + i * STEP), SECOND / 1000));
            rig.wait(began + queued * STEP - rig.now);
            (queued..60).for_each(|_| _ = rig.report("t", reading(rig.now), STEP));
            assert!(rig.status().dropped.is_empty());
            rig.predictions()
        });
        assert_eq!(broken, unbroken);
    }
}

#[test]
fn an_irregular_sensors_backlog_is_counted_and_not_learned() {
    let (mut rig, mut random) = (Rig::new(ROOM), Random::new(1));
    (0..100)
        .for_each(|_| _ = rig.report("t", daily(rig.now), (1 + random.below(20) as i64) * MINUTE));
    let learned = rig.status().learned;
    rig.outage(5 * HOUR);
    rig.series((0..30).map(|i| 20.0 + f64::from(i) / 10.0), SECOND / 1000);
    assert_eq!(rig.dropped(Reason::Late).0, 29);
    assert_eq!(rig.status().learned, learned);
}

#[test]
fn an_estimate_learns_and_answers_all_of_a_backlog_without_timestamps() {
    for (input, topic) in [("'x'", "t"), ("{ topic = 'u', field = 'x' }", "u")] {
        for longest_pause in [1, 20] {
            let mut rig = Rig::new(&format!("topic = 't'\ntarget = 'y'\ninputs = [{input}]"));
            let mut random = Random::new(1);
            let mut report = |rig: &mut Rig, unit: Micros| {
                let x = random.normal();
                if topic == "u" {
                    rig.send("u", json!({"x": x}));
                }
                rig.send("t", json!({"x": x, "y": 2.0 * x}));
                rig.wait((1 + random.below(longest_pause) as Micros) * unit);
            };
            (0..200).for_each(|_| report(&mut rig, MINUTE));
            let answered = rig.predictions().len();
            rig.outage(5 * HOUR);
            (0..300).for_each(|_| report(&mut rig, 10));
            let status = rig.status();
            assert_eq!((status.learned, status.dropped), (500, vec![]), "{input}");
            assert!(rig.predictions().len() >= answered + 300, "{input}");
            assert!(status.score.unwrap().error < 0.1, "{input}");
        }
    }
}

#[test]
fn an_estimate_from_a_meter_learns_a_regular_backlog() {
    let mut rig =
        Rig::new("topic = 't'\ntarget = 'y'\ninputs = [{ field = 'total', counter = true }]");
    let (mut random, mut total) = (Random::new(1), 0.0);
    let mut report = |rig: &mut Rig, wait: Micros| {
        let used = 1.0 + random.uniform();
        total += used;
        rig.report("t", json!({"total": total, "y": 2.0 * used}), wait);
    };
    (0..200).for_each(|_| report(&mut rig, MINUTE));
    let learned = rig.status().learned;
    rig.outage(100 * MINUTE);
    (0..100).for_each(|_| report(&mut rig, 10));
    let status = rig.status();
    assert_eq!(status.learned, learned + 100);
    assert!(status.score.unwrap().error < 0.1);
}

#[test]
fn a_backlog_between_live_readings_displaces_none_of_them() {
    for (hole, live) in [(720, false), (720, true), (4000, false), (4000, true)] {
        let mut rig =
            Rig::new("topic = 't'\ntarget = 'y'\ntime = 'at'\nhorizon = '5m'\nstep = '1m'");
        let send = |rig: &mut Rig, minute: i64| {
            let time = START + minute * MINUTE;
            rig.now = if live {
                rig.now.max(time)
            } else {
                START + 9000 * MINUTE
            };
            rig.send("t", timed(daily(time), time))
        };
        (0..300).for_each(|minute| _ = send(&mut rig, minute));
        let answered = (0..72).filter(|k| {
            let made = send(&mut rig, 300 + hole + k);
            (0..10).for_each(|i| _ = send(&mut rig, 300 + 10 * k + i));
            made.last()
                .is_some_and(|made| made.issued == START + (300 + hole + k) * MINUTE)
        });
        assert!(answered.count() >= 71, "{hole} {live}");
    }
}

#[test]
fn a_stuck_clock_is_counted_and_the_arrival_is_used() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'w'\ntime = 'at'\nhorizon = '2s'\nstep = '1s'");
    for i in 0..50 {
        let payload = json!({"at": "2000-01-01T00:00:00", "w": 300 + i});
        rig.report("t", payload, SECOND / 5);
    }
    let made = rig.predictions();
    assert!(made.len() >= 7 && rig.now - made[made.len() - 1].issued <= SECOND);
    assert!(rig.dropped(Reason::BadTime).1.contains("stuck"));
}

#[test]
fn an_input_whose_clock_is_off_or_stuck_does_not_stop_a_soft_sensor() {
    for skew in [
        Some(-5 * SECOND),
        Some(5 * SECOND),
        Some(-HOUR),
        Some(HOUR),
        None,
    ] {
        let input = |name| format!("{{ topic = '{name}', field = 'v', time = 'at' }}");
        let mut rig = Rig::new(&format!(
            "topic = 'lab'\ntarget = 'v'\ntime = 'at'\nstep = '100ms'\ninputs = [{}, {}]",
            input("b"),
            input("a")
        ));
        let (mut random, mut a, mut truths) = (Random::new(1), 0.0, Vec::new());
        for tick in 0..900 {
            if tick % 20 == 0 {
                a = random.normal();
                rig.send("a", json!({"at": timestamp(rig.now), "v": a}));
            }
            let b = random.normal();
            let at = timestamp(skew.map_or(START, |skew| rig.now + skew));
            rig.send("b", json!({"at": at, "v": b}));
            truths.push(json!({"at": timestamp(rig.now), "v": a + b}));
            if tick >= 100 && tick % 2 == 0 {
                rig.send("lab", &truths[tick - 40]);
            }
            rig.wait(SECOND / 2);
        }
        let status = rig.status();
        assert!(
            status.learned == 400 && status.score.unwrap().error < 0.1,
            "{skew:?}: {status:?}"
        );
        let news = rig.news();
        let is_told = (news.iter()).any(|news| news.contains("the clock on b is 1h"));
        assert_eq!(is_told, skew.is_some_and(|skew| skew.abs() == HOUR));
    }
}

#[test]
fn a_model_that_is_not_learning_says_why() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = [{ topic = 'u', stale = '1m' }]");
    for i in 0..30 {
        rig.report("u", i % 5, SECOND);
        rig.report("t", json!({"y": i % 5}), SECOND);
    }
    assert_eq!(rig.status().not_learning, None);
    (0..100).for_each(|i| _ = rig.report("u", i % 5, SECOND));
    let why = |rig: &Rig| rig.status().not_learning.unwrap();
    assert!(why(&rig).starts_with("y on t has given no label since"));
    (0..100).for_each(|i| _ = rig.report("t", json!({"y": i % 5}), SECOND));
    assert!(why(&rig).starts_with("u had no value at"));

    let mut rig = Rig::new(&format!("{ROOM}\ntarget = 'y'\ntime = 'at'"));
    (0..9).for_each(|_| _ = rig.report("t", timed(1, START), SECOND));
    assert!(why(&rig).ends_with("came before"));
}

#[test]
fn fields_that_a_partial_update_leaves_out_are_not_drops() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['a', 'b']\nhorizon = 1");
    for field in ["y", "a", "battery", "b", "y", "linkquality", "y", "a"] {
        rig.report("t", json!({field: 1}), SECOND);
    }
    assert_eq!(rig.status().dropped, []);
}
