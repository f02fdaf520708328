//! Payloads with more to them than one field, and values that are converted.

use crate::engine::rig::*;

const T: i64 = START / SECOND;

/// What a forecast of the next reading has observed, with the seconds since the start.
fn observed(rig: &Rig) -> Vec<(f64, i64)> {
    let made = rig.predictions();
    made.iter()
        .filter_map(|made| Some((numeric(made).observed?, made.time / SECOND - T)))
        .collect()
}

fn next(settings: &str) -> Rig {
    Rig::new(&format!("topic = 't'\nhorizon = 1\n{settings}"))
}

#[test]
fn a_list_is_several_readings_in_the_order_of_their_times() {
    let list = json!([{"ts": T - 5, "c": 2}, {"ts": T - 9, "c": 1}, {"ts": T, "c": 3}]);
    let pairs = json!([[T - 9, 1], [T - 5, 2], [T, 3]]);
    for (settings, payload) in [
        ("target = 'c'\ntime = 'ts'", list.clone()),
        (
            "target = 'a.log.c'\ntime = 'a.log.ts'\ninstance = 'id'",
            json!({"id": 1, "a": {"log": list}}),
        ),
        ("target = '1'\ntime = '0'", pairs),
    ] {
        let mut rig = next(settings);
        rig.send("t", payload);
        let expected = [(1.0, -9), (2.0, -5), (3.0, 0)];
        assert_eq!(observed(&rig), expected, "{settings}");
    }
    let mut rig = next("target = '1.c'");
    rig.send("t", json!([{"c": 1}, {"c": 2}]));
    assert_eq!(observed(&rig), [(2.0, 0)]);
}

#[test]
fn tags_pair_by_their_own_times_and_a_bad_one_is_missing() {
    let mut rig = Rig::new(
        "topic = 't'\ntarget = 'l[id=y].v'\ntime = 'l[id=y].t'\nquality = 'l[id=y].q'\ninputs = ['l[id=x].v']",
    );
    let tag = |id, second: i64, v: f64, q: serde_json::Value| json!({"id": id, "v": v, "q": q, "t": T + second});
    let mut random = Random::new(1);
    for second in (0..300).step_by(3) {
        let [a, b] = [(); 2].map(|()| random.uniform());
        let good = [json!(true), json!(192), json!("Good")];
        let bad = [json!(false), json!(24), json!("Bad_NoData")];
        let [good, bad] = [good, bad].map(|flags| flags[random.below(3)].clone());
        let tags = [
            ("y", 0, 2.0 * a),
            ("y", 1, 2.0 * b),
            ("x", 1, b),
            ("x", 0, a),
            ("other", 2, 7.0),
        ];
        let mut list =
            Vec::from(tags.map(|(id, later, v)| tag(id, second + later, v, good.clone())));
        list.extend(["x", "y"].map(|id| tag(id, second + 2, 0.5, bad.clone())));
        rig.report("t", json!({"l": list}), 3 * SECOND);
    }
    let status = rig.status();
    assert_eq!((status.learned, rig.dropped(Reason::Missing).0), (200, 200));
    assert!(status.score.unwrap().error < 0.1);
}

#[test]
fn a_quality_can_name_its_good_values() {
    let mut rig = next("target = 'v'\nquality = { field = 's', is = [0] }");
    for (v, s) in [(1, 0), (2, 0x8000_0000_u32), (3, 0)] {
        rig.report("t", json!({"v": v, "s": s}), SECOND);
    }
    assert_eq!(observed(&rig), [(1.0, 0), (3.0, 2)]);
}

#[test]
fn several_fields_tell_devices_apart_and_one_may_be_absent() {
    let mut rig = next("target = 'c'\ninstance = ['model', 'channel', 'id']");
    rig.send("t", json!([{"model": "A", "channel": 1, "id": 7, "c": 1}, {"model": "B", "id": 7, "c": 1}, {"model": "C", "id": 1}]));
    assert_eq!(rig.keys(), ["A/1/7", "B/%/7"]);
}

#[test]
fn a_unit_keeps_the_prefix_that_is_stated_or_else_its_first() {
    for (settings, values) in [
        ("", [950.0, 1050.0, 0.5]),
        ("unit = 'kW'", [0.95, 1.05, 0.0005]),
        ("scale = 2\nunit = 'kW'", [1900.0, 2100.0, 1.0]),
    ] {
        let mut rig = next(settings);
        for text in ["950 W", "1.05 kW", "500mW"] {
            rig.report("t", text, SECOND);
        }
        let found = Vec::from_iter(observed(&rig).iter().map(|(value, _)| *value));
        assert_eq!(found, values);
    }
}

#[test]
fn a_sum_needs_each_term_but_one_that_rests_at_zero() {
    let mut rig = next(
        "scale = 0.001\nmissing = [-1]\nadd = [{ topic = 'pv', scale = 0.001 }, { topic = 'battery', scale = -0.001 }]",
    );
    let round = |rig: &mut Rig, messages: &[(&str, i32)]| {
        let mut made: Vec<_> = messages
            .iter()
            .flat_map(|(topic, value)| rig.send(topic, value))
            .collect();
        // A reading waits a moment for a term that has not come before it.
        made.extend(rig.wait(MINUTE));
        made.first().and_then(|made| numeric(made).observed)
    };
    assert_eq!(round(&mut rig, &[("pv", 2000), ("t", 100)]), None);
    rig.assert_dropped(Reason::Missing, "battery has no value");
    for _ in 0..10 {
        let all = [("pv", 2000), ("battery", 500), ("t", -1000)];
        assert_eq!(round(&mut rig, &all), Some(0.5));
    }
    let missing = [("pv", 0), ("battery", 0), ("t", -1)];
    assert_eq!(round(&mut rig, &missing), None);
    for _ in 0..100 {
        assert_eq!(round(&mut rig, &[("battery", -250), ("t", 250)]), Some(0.5));
    }
    rig.wait(HOUR);
    assert_eq!(round(&mut rig, &[("t", 250)]), None);
}

#[test]
fn an_angle_is_forecast_round_the_circle() {
    let mut rig = Rig::new("topic = 't'\nhorizon = '10m'\nangle = true");
    let mut random = Random::new(1);
    let heading = |time: Micros| (time - START) as f64 / MINUTE as f64;
    let angles = (0..3000).map(|minute| (f64::from(minute) + random.normal()).rem_euclid(360.0));
    let made = rig.series(angles, MINUTE);
    assert!(made.iter().all(|made| (0.0..360.0).contains(&value(made))));
    let errors = made[500..]
        .iter()
        .map(|made| crate::signal::turn(heading(made.time), value(made)));
    assert!(rms(errors) < 8.0 && rig.status().score.unwrap().error < 8.0);
}

#[test]
fn an_angle_as_an_input_has_no_seam_at_north() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = [{ field = 'd', angle = true }]");
    let mut random = Random::new(1);
    for _ in 0..200 {
        let d = 360.0 * random.uniform();
        let y = (d + 40.0).to_radians().cos();
        rig.report("t", json!({"d": d, "y": y}), SECOND);
    }
    let [east, west] = [1, 359].map(|d| value(&rig.send("t", json!({"d": d}))[0]));
    assert!(
        (east - 0.755).abs() < 0.02 && (west - 0.777).abs() < 0.02,
        "{east} and {west}"
    );
}

#[test]
fn a_series_about_the_future_that_is_of_no_use_says_why() {
    let at = |time: i64, value: Option<i32>| json!({"m": {time.to_string(): value}});
    let long_ago = T - 200_000;
    for (payload, reason, why) in [
        (json!({"m": [1, 2]}), Reason::BadTime, "times as its keys"),
        (at(T, None), Reason::Missing, "no value"),
        (at(long_ago, Some(1)), Reason::Late, "nothing of the future"),
        (json!({"n": 1}), Reason::NoField, "it has n"),
    ] {
        let mut rig = Rig::new(
            "topic = 't'\nhorizon = '1h'\ninputs = [{ topic = 'w', field = 'm', ahead = true }]",
        );
        rig.send("t", 1);
        rig.send("w", &payload);
        rig.assert_dropped(reason, why);
    }
}

#[test]
fn a_senml_time_of_zero_is_now_also_in_a_later_message() {
    let mut rig = next("target = 'c'");
    rig.report("t", json!([{"n": "c", "t": -600, "v": 1}]), MINUTE);
    rig.send("t", json!([{"n": "c", "v": 2}]));
    assert_eq!(observed(&rig), [(1.0, -600), (2.0, 60)]);
}

#[test]
fn words_that_differ_only_in_their_unicode_form_are_one() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['mode']");
    for turn in 0..200 {
        let (mode, y) = [("k\u{fc}hlen", 5), ("aus", 0), ("heizen", -5)][turn % 3];
        rig.report("t", json!({"mode": mode, "y": y}), SECOND);
    }
    assert!((value(&rig.send("t", json!({"mode": "Ku\u{308}hlen"}))[0]) - 5.0).abs() < 0.1);
}

#[test]
fn only_a_filter_that_spells_out_the_prefix_reads_under_it() {
    let mut rig = Rig::with_config(
        "mqtt.prefix = 'site/a'\n[model.m]\ntopic = 'site/+/t'\nhorizon = 1\n[model.n]\ntopic = 'site/a/t'\nhorizon = 1",
    );
    rig.send("site/a/t", 1);
    rig.send("site/ab/t", 1);
    let topics = Vec::from_iter(rig.output.predictions.iter().map(|made| &made.from.topic));
    assert_eq!(topics, ["site/a/n/prediction", "site/a/m/ab/prediction"]);
}
