//! A watch as the engine runs it, on devices whose faults are known.

use crate::engine::rig::*;
use crate::model::AlarmReason;

const STEP: Micros = 5 * MINUTE;
const ALONE: &str = "topic = 't'\nwatch = true\nunit = '°C'";

/// A sensor with noise, which reports `value` of the time.
fn run(rig: &mut Rig, duration: Micros, value: impl Fn(Micros) -> f64) {
    let (end, mut random) = (rig.now + duration, Random::new(rig.now as u64));
    while rig.now < end {
        let noisy = value(rig.now) + 0.1 * random.normal();
        rig.report("t", (100.0 * noisy).round() / 100.0, STEP);
    }
}

/// After two weeks as a healthy room.
fn room(settings: &str) -> Rig {
    let mut rig = Rig::new(settings);
    run(&mut rig, 14 * DAY, daily);
    assert_eq!(rig.alarm_states(), []);
    rig
}

#[test]
fn it_is_armed_after_a_few_hundred_readings_and_says_so() {
    let mut rig = Rig::new(ALONE);
    for (readings, armed) in [(200, false), (100, true)] {
        run(&mut rig, readings * STEP, |_| 5.0);
        assert_eq!(rig.status().watch.unwrap().armed, armed);
    }
}

#[test]
fn a_grave_reading_raises_it_at_once_with_its_own_time_and_value() {
    for settings in [
        ALONE,
        "topic = 't'\nhorizon = '6h'\nwatch = true\nunit = '°C'",
    ] {
        let mut rig = room(settings);
        rig.send("t", 85);
        let [alarm] = &rig.alarms()[..] else {
            panic!("{:?}", rig.alarms())
        };
        assert_eq!(
            (alarm.reason, alarm.observed, alarm.since),
            (AlarmReason::High, 85.0, timestamp(rig.now))
        );
        assert!(
            alarm
                .text
                .starts_with("t was 85 °C at 00:00:00 on 16 Mar, above its usual 16."),
            "{}",
            alarm.text
        );
        assert_eq!(rig.output.alarms[0].from.topic, "angd/m/alarm");
    }
}

#[test]
fn a_fault_is_one_alarm_that_ends_soon_after_it_and_is_not_learned() {
    let mut rig = room(ALONE);
    for id in 1..=2 {
        run(&mut rig, 2 * DAY, |time| daily(time) + 4.0);
        assert_eq!(rig.alarm_states()[2 * id - 2..], [(id as u64, true)]);
        run(&mut rig, DAY, daily);
        assert_eq!(rig.alarm_states()[2 * id - 1..], [(id as u64, false)]);
        run(&mut rig, 4 * DAY, daily);
    }
}

#[test]
fn a_value_that_is_normal_at_another_time_of_day_is_found() {
    let mut rig = room(ALONE);
    run(&mut rig, 16 * HOUR, daily);
    run(&mut rig, 2 * HOUR, |_| 22.5);
    assert_eq!(rig.alarm_states(), [(1, true)]);
    assert!(
        rig.alarms()[0].text.contains("usual at that time"),
        "{:?}",
        rig.alarms()
    );
}

#[test]
fn a_slow_slide_is_found() {
    let mut rig = room(ALONE);
    let from = rig.now;
    run(&mut rig, 5 * DAY, |time| {
        daily(time) + 0.5 * (time - from) as f64 / DAY as f64
    });
    assert_eq!(rig.alarm_states(), [(1, true)]);
}

#[test]
fn a_clearly_new_fault_during_an_old_one_is_announced() {
    let mut rig = room(ALONE);
    run(&mut rig, 2 * DAY, |time| daily(time) + 8.0);
    run(&mut rig, HOUR, |time| daily(time) + 40.0);
    assert_eq!(rig.alarm_states(), [(1, true), (2, true)]);
}

#[test]
fn after_a_week_it_is_the_new_normal_and_the_closing_message_says_so() {
    let mut rig = room(ALONE);
    run(&mut rig, 7 * DAY - HOUR, |time| daily(time) + 10.0);
    assert_eq!(rig.alarm_states(), [(1, true)]);
    run(&mut rig, 7 * DAY, |time| daily(time) + 10.0);
    assert_eq!(rig.alarm_states(), [(1, true), (1, false)]);
    assert!(rig.alarms()[1].text.contains("accepted as the new normal"));
}

#[test]
fn a_worse_fault_has_a_week_of_its_own() {
    let mut rig = room(ALONE);
    run(&mut rig, 5 * DAY, |time| daily(time) + 8.0);
    run(&mut rig, 7 * DAY - HOUR, |time| daily(time) + 40.0);
    assert_eq!(rig.alarm_states(), [(1, true), (2, true)]);
    run(&mut rig, DAY, |time| daily(time) + 40.0);
    assert_eq!(rig.alarm_states()[2..], [(2, false)]);
}

#[test]
fn a_fault_code_or_a_value_beyond_the_range_is_one_alarm_until_it_is_mended() {
    for (setting, bad) in [
        ("", -127.0),
        ("", 85.0),
        ("", 65535.0),
        ("range = [0, 50]", 120.5),
    ] {
        let mut rig = room(&format!("{ALONE}\n{setting}"));
        rig.series([bad], STEP);
        assert_eq!(rig.alarms()[0].observed, bad);
        rig.series([bad; 9 * 288], STEP);
        assert_eq!(rig.alarm_states(), [(1, true)], "{bad}");
        run(&mut rig, DAY, daily);
        assert_eq!(rig.alarm_states(), [(1, true), (1, false)], "{bad}");
    }
}

#[test]
fn a_source_that_is_out_puts_no_blame_on_those_that_it_is_related_to() {
    for out in [None, Some(json!(null)), Some(json!(-127))] {
        let (mut rig, mut random) = (Rig::new("topic = 't'\nwatch = ['a', 'b']"), Random::new(5));
        for row in 0..18 * 288 {
            let [a, b] = [(); 2].map(|()| daily(rig.now) + 0.1 * random.normal());
            let payload = match (&out, row / 288) {
                (None, 14 | 15) => json!({"b": b}),
                (Some(a), 14 | 15) => json!({"a": a, "b": b}),
                _ => json!({"a": a, "b": b}),
            };
            rig.report("t", payload, STEP);
        }
        assert_eq!(
            (rig.alarm_states(), &*rig.alarms()[0].field),
            (vec![(1, true), (1, false)], "a"),
            "{out:?}"
        );
    }
}

#[test]
fn a_sensor_that_stays_silent_is_never_said_to_be_well() {
    let mut rig = room(ALONE);
    rig.wait(8 * DAY);
    assert!(
        rig.alarms()[1].text.contains("is still silent"),
        "{:?}",
        rig.alarms()
    );
    assert_eq!(rig.status().watch.unwrap().lacking, ["t"]);
}

#[test]
fn a_new_daily_habit_stops_raising_alarms_after_a_week() {
    let mut rig = room(ALONE);
    let habit = |time| daily(time) + if time % DAY / HOUR == 6 { 10.0 } else { 0.0 };
    run(&mut rig, 10 * DAY, habit);
    let told = rig.alarms();
    assert!(
        told.last()
            .unwrap()
            .text
            .contains("accepted as the new normal"),
        "{told:?}"
    );
    run(&mut rig, 10 * DAY, habit);
    assert_eq!(rig.alarms(), told);
}

#[test]
fn weekends_summer_time_and_the_season_raise_none() {
    let mut rig = Rig::new(ALONE);
    run(&mut rig, 70 * DAY, |time| {
        let days = (time - START) / DAY;
        let hour = time % DAY / HOUR + i64::from(days >= 27);
        let working = days % 7 < 5 && (8..17).contains(&hour);
        2.0 + 8.0 * f64::from(working) + 0.01 * days as f64
    });
    assert_eq!(rig.alarms(), []);
}

#[test]
fn a_stuck_sensor_and_a_silent_one_are_told_apart() {
    let mut rig = room(ALONE);
    rig.series([20.0; 30], STEP);
    assert_eq!(
        (rig.alarm_states(), rig.alarms()[0].reason),
        (vec![(1, true)], AlarmReason::Stuck)
    );

    let mut rig = room(ALONE);
    rig.wait(HOUR);
    assert_eq!(rig.alarms()[0].reason, AlarmReason::Silent);
    run(&mut rig, STEP, daily);
    assert_eq!(rig.alarm_states(), [(1, true), (1, false)]);
}

#[test]
fn a_time_without_angd_is_no_silence_of_the_sensor() {
    let mut rig = room(ALONE);
    rig.outage(DAY);
    rig.wait(STEP);
    run(&mut rig, HOUR, daily);
    assert_eq!(rig.alarms(), []);
}

#[test]
fn the_tag_that_no_longer_agrees_is_named_though_it_is_in_its_range() {
    for (faulty, name) in ["a", "b", "c", "d"].into_iter().enumerate() {
        let mut rig = Rig::new("topic = 't'\nwatch = ['a', 'b', 'c', 'd']");
        let mut random = Random::new(4);
        for row in 0..2200 {
            let load = random.uniform();
            let mut tags =
                [1.0, 2.0, -3.0, 0.5].map(|gain| gain * (load + 0.005 * random.normal()));
            tags[faulty] *= if row < 2000 { 1.0 } else { 0.8 };
            rig.report(
                "t",
                json!({"a": tags[0], "b": tags[1], "c": tags[2], "d": tags[3]}),
                MINUTE,
            );
        }
        let alarm = &rig.alarms()[0];
        assert_eq!(
            (rig.alarm_states(), alarm.reason, &*alarm.field),
            (vec![(1, true)], AlarmReason::Relation, name)
        );
    }
}

#[test]
fn one_setting_gives_more_alarms_or_fewer() {
    let first = |how_many| {
        let mut rig = room(&format!("{ALONE}\nalarms = '{how_many}'"));
        let from = rig.now;
        run(&mut rig, DAY, |time| {
            daily(time) + 8.0 * (time - from) as f64 / DAY as f64
        });
        rig.alarms()[0].since
    };
    let [more, usual, fewer] = ["more", "usual", "fewer"].map(first);
    assert!(more < usual && usual < fewer, "{more} {usual} {fewer}");
}

#[test]
fn an_edit_keeps_the_alarm_and_what_is_normal() {
    let mut rig = Rig::new("topic = 't'\nwatch = ['a']");
    let send = |rig: &mut Rig, level: f64, count| {
        for n in 0..count {
            rig.report(
                "t",
                json!({"a": level + f64::from(n).sin(), "b": n % 7}),
                STEP,
            );
        }
    };
    send(&mut rig, 0.0, 3000);
    send(&mut rig, 9.0, 10);
    rig.edit("topic = 't'\nwatch = ['b', 'a']\nalarms = 'fewer'");
    rig.retrain();
    send(&mut rig, 9.0, 300);
    assert_eq!(rig.alarm_states(), [(1, true)]);
    send(&mut rig, 0.0, 100);
    assert_eq!(rig.alarm_states(), [(1, true), (1, false)]);
}

#[test]
fn one_source_takes_under_150_kb_however_long_it_runs() {
    let mut rig = Rig::new(ALONE);
    run(&mut rig, 100 * DAY, daily);
    run(&mut rig, DAY, |_| 50.0);
    let id = rig
        .engine
        .changed()
        .into_iter()
        .find(|id| id.key.is_some())
        .unwrap();
    let stored = rig.engine.checkpoint(&id).unwrap().body.len();
    let plan = crate::model::Plan::new(rig.engine.settings().models[0].clone());
    let counted = crate::model::Instance::full_bytes(&plan);
    assert!(
        stored <= counted && counted < 150_000,
        "{stored} of {counted}"
    );
}
