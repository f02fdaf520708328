//! A watch as the engine runs it, on devices whose faults are known.

use crate::engine::AlarmAction;
use crate::engine::rig::*;
use crate::model::{AlarmEnd, AlarmReason};

const STEP: Micros = 5 * MINUTE;
const ALONE: &str = "topic = 't'\nwatch = true\nunit = '°C'";
const ACCEPTING: &str = "topic = 't'\nwatch = true\naccept_after = '7d'";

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
                .starts_with("t was 85 °C at 00:00 UTC on 16 Mar. It is usually 16."),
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
fn an_alarm_stays_up_for_as_long_as_its_fault() {
    let mut rig = room(ALONE);
    run(&mut rig, 70 * DAY, |time| daily(time) + 10.0);
    assert_eq!(rig.alarm_states(), [(1, true)]);
    run(&mut rig, DAY, daily);
    assert_eq!(rig.alarms()[1].ended, Some(AlarmEnd::Recovered));
}

#[test]
fn an_accepted_level_does_not_erase_the_one_before() {
    let mut rig = room(ACCEPTING);
    run(&mut rig, 7 * DAY - HOUR, |time| daily(time) + 10.0);
    assert_eq!(rig.alarm_states(), [(1, true)]);
    run(&mut rig, 70 * DAY, |time| daily(time) + 10.0);
    run(&mut rig, 4 * DAY, daily);
    assert_eq!(rig.alarm_states(), [(1, true), (1, false)]);
    assert_eq!(rig.alarms()[1].ended, Some(AlarmEnd::Accepted));
    run(&mut rig, HOUR, |time| daily(time) + 10.0);
    assert_eq!(rig.alarm_states()[2..], [(2, true)]);
}

#[test]
fn a_level_that_is_accepted_early_raises_no_later_alarm() {
    let mut rig = room(ALONE);
    run(&mut rig, HOUR, |time| daily(time) + 10.0);
    rig.answer(AlarmAction::Accept { alarm: None }, "");
    run(&mut rig, 20 * DAY, |time| daily(time) + 10.0);
    assert_eq!(rig.alarm_states(), [(1, true), (1, false)]);
}

#[test]
fn a_worse_fault_has_a_week_of_its_own() {
    let mut rig = room(ACCEPTING);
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
        let mut rig = room(&format!("{ACCEPTING}\n{setting}"));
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
    rig.wait(80 * DAY);
    assert_eq!(rig.alarm_states(), [(1, true)]);

    let mut rig = room(ACCEPTING);
    rig.wait(8 * DAY);
    assert!(
        rig.alarms()[1].text.contains("is still silent"),
        "{:?}",
        rig.alarms()
    );
    assert_eq!(rig.status().watch.unwrap().lacking, ["t"]);
}

#[test]
fn what_comes_at_a_like_time_and_size_is_a_habit_from_its_third_time() {
    let raised = |rig: &mut Rig, hour, size| {
        let before = rig.alarms().len();
        run(rig, DAY, |time| {
            daily(time) + size * f64::from(time % DAY / HOUR == hour)
        });
        run(rig, 6 * DAY, daily);
        rig.alarms().len() > before
    };
    let mut rig = room(ALONE);
    let times = [
        (6, 10.0),
        (6, 11.0),
        (6, 10.0),
        (6, 10.0),
        (12, 10.0),
        (6, 30.0),
    ];
    assert_eq!(
        times.map(|(hour, size)| raised(&mut rig, hour, size)),
        [true, true, false, false, true, true]
    );
}

#[test]
fn a_fixed_limit_holds_from_the_first_reading_once_it_has_been_passed_for_long_enough() {
    let mut rig = Rig::new("topic = 't'\nwatch = [{ field = '', above = -12, for = '10m' }]");
    rig.series([-9.0, -9.0, -18.0, -9.0, -9.0], STEP);
    assert_eq!(rig.alarms(), []);
    rig.series([-9.0, -18.0, -9.0], STEP);
    rig.series([-9.0; 1000], STEP);
    assert_eq!(
        (rig.alarm_states(), rig.alarms()[0].reason),
        (vec![(1, true)], AlarmReason::Limit)
    );
    rig.series([-18.0; 13], STEP);
    assert_eq!(rig.alarm_states(), [(1, true), (1, false)]);
}

#[test]
fn the_like_of_a_past_alarm_that_was_accepted_is_not_raised_again() {
    let mut rig = room(ALONE);
    let spike = |rig: &mut Rig, size: f64| {
        run(rig, HOUR, |time| daily(time) + size);
        run(rig, 3 * DAY + 3 * HOUR, daily);
    };
    spike(&mut rig, 20.0);
    rig.answer(AlarmAction::Accept { alarm: Some(1) }, "");
    spike(&mut rig, 20.0);
    assert_eq!(rig.alarm_states(), [(1, true), (1, false)]);
    spike(&mut rig, 60.0);
    assert_eq!(rig.alarm_states()[2..], [(2, true), (2, false)]);
}

const FREEZER: &str = "topic = 't'\nwatch = [{ field = '', above = -12 }]";

#[test]
fn an_accepted_fault_that_gets_much_worse_is_an_alarm_again() {
    let mut rig = Rig::new(FREEZER);
    run(&mut rig, 14 * DAY, |time| daily(time) - 38.0);
    run(&mut rig, HOUR, |_| -10.0);
    rig.answer(AlarmAction::Accept { alarm: None }, "");
    run(&mut rig, HOUR, |_| -10.0);
    assert_eq!(rig.alarm_states(), [(1, true), (1, false)]);
    rig.series((0..8).map(|n| -10.0 + 0.5 * f64::from(n)), STEP);
    assert_eq!(rig.alarm_states()[2..], [(2, true)]);
}

#[test]
fn a_fault_is_the_same_alarm_after_a_silence() {
    let mut rig = Rig::new(FREEZER);
    run(&mut rig, 2 * HOUR, |_| -5.0);
    rig.wait(3 * HOUR);
    run(&mut rig, HOUR, |_| -5.0);
    run(&mut rig, 2 * HOUR, |_| -18.0);
    assert_eq!(
        rig.alarm_states(),
        [(1, true), (2, true), (1, true), (1, false)]
    );
}

#[test]
fn an_alarm_whose_limit_is_removed_says_so() {
    let mut rig = Rig::new(FREEZER);
    run(&mut rig, HOUR, |_| -5.0);
    rig.edit("topic = 't'\nwatch = [{ field = '' }]");
    rig.retrain();
    run(&mut rig, HOUR, |_| -5.0);
    assert_eq!(rig.alarms()[1].ended, Some(AlarmEnd::Removed));
}

#[test]
fn a_word_in_a_watched_field_is_not_silence() {
    let mut rig = room(ALONE);
    (0..100).for_each(|_| _ = rig.report("t", "defrosting", STEP));
    assert_eq!(rig.alarms(), []);
}

#[test]
fn while_away_no_use_is_normal_and_a_steady_flow_is_a_leak() {
    let mut rig = Rig::new(&format!("{ALONE}\naway = {{ topic = 'presence' }}"));
    let mut random = Random::new(2);
    let mut flow = |rig: &mut Rig, days, leak: f64, chance: f64| {
        for _ in 0..days * 288 {
            let tap = f64::from(random.uniform() < chance) * (1.0 + 9.0 * random.uniform());
            rig.report(
                "t",
                (10.0 * (tap + leak * (1.0 + 0.1 * random.normal()))).round() / 10.0,
                STEP,
            );
        }
    };
    rig.send("presence", "home");
    flow(&mut rig, 20, 0.0, 0.1);
    rig.send("presence", "not_home");
    flow(&mut rig, 10, 0.0, 0.0);
    rig.send("presence", "home");
    flow(&mut rig, 5, 0.0, 0.1);
    rig.send("presence", "not_home");
    flow(&mut rig, 2, 0.0, 0.0);
    assert_eq!(rig.alarms(), []);
    flow(&mut rig, 1, 1.5, 0.0);
    assert_eq!(rig.alarm_states(), [(1, true)]);
}

/// A heater whose power follows the air and its mode, times `factor`.
fn heat(rig: &mut Rig, days: Micros, coldest: f64, factor: f64) {
    let (end, mut random) = (rig.now + days * DAY, Random::new(rig.now as u64));
    while rig.now < end {
        let air = coldest + 10.0 * Random::new((rig.now / (5 * HOUR)) as u64).uniform();
        let (mode, share) = [("eco", 0.6), ("comfort", 1.0)][(rig.now / (7 * HOUR) % 2) as usize];
        let kw = factor * share * (20.0 - air) * (1.0 + 0.03 * random.normal());
        rig.report("t", json!({ "kw": kw, "air": air, "mode": mode }), 2 * STEP);
    }
}

const HEATER: &str =
    "topic = 't'\nwatch = [{ field = 'kw', unit = 'kW', given = ['air', 'mode'] }]";

#[test]
fn a_loss_within_the_usual_range_is_found_by_what_is_given_and_new_weather_is_not() {
    let mut rig = Rig::new(HEATER);
    heat(&mut rig, 40, 5.0, 1.0);
    heat(&mut rig, 20, 0.0, 1.0);
    heat(&mut rig, 10, 5.0, 1.0);
    assert_eq!(rig.alarms(), []);
    heat(&mut rig, 15, 5.0, 1.25);
    rig.reload();
    heat(&mut rig, 15, 5.0, 1.25);
    let last = rig.alarms().pop().unwrap();
    assert!(
        rig.alarm_states().iter().all(|state| *state == (1, true)),
        "{:?}",
        rig.alarms()
    );
    assert!(
        (0.2..0.3).contains(&last.deviation.unwrap()) && last.text.ends_with(" kWh."),
        "{last:?}"
    );
    heat(&mut rig, 4, 5.0, 1.0);
    assert_eq!(rig.alarms().pop().unwrap().ended, Some(AlarmEnd::Recovered));
}

#[test]
fn an_accepted_loss_alarms_again_after_a_repair() {
    let mut rig = Rig::new(&format!("{HEATER}\naccept_after = '3d'"));
    heat(&mut rig, 50, 5.0, 1.0);
    heat(&mut rig, 30, 5.0, 0.7);
    heat(&mut rig, 10, 5.0, 1.0);
    let last = rig.alarms().pop().unwrap();
    assert_eq!((last.id, last.ended), (1, Some(AlarmEnd::Accepted)));
    heat(&mut rig, 2, 5.0, 0.7);
    assert_eq!(rig.alarm_states().pop(), Some((2, true)));
}

#[test]
fn a_given_source_raises_an_alarm_only_by_its_silence() {
    let mut rig = Rig::new(HEATER);
    heat(&mut rig, 5, 5.0, 1.0);
    for (air, states) in [(Some(300.0), vec![]), (None, vec![(1, true)])] {
        for n in 0..12 {
            let mut payload = json!({ "kw": 8.0 + 0.1 * f64::from(n), "mode": "eco" });
            air.inspect(|air| payload["air"] = json!(air));
            rig.report("t", payload, 2 * STEP);
        }
        assert_eq!(rig.alarm_states(), states);
    }
    assert_eq!(
        (rig.alarms()[0].reason, &*rig.alarms()[0].field),
        (AlarmReason::Silent, "air")
    );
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
