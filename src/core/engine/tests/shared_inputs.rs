//! Inputs that many instances share.

use crate::engine::rig::*;

#[test]
fn an_input_with_fewer_wildcards_joins_on_the_leading_ones() {
    for devices in [
        "topic = 'site/+/meter/+'",
        "topic = 'site/+/meter/all'\ninstance = 'id'",
    ] {
        let mut rig = Rig::new(&format!(
            "{devices}\ntarget = 'y'\ninputs = [{{ topic = 'site/+/air' }}, {{ topic = 'price' }}]"
        ));
        let read = |rig: &mut Rig, site: &str, id: u32| {
            let level = if devices.contains("all") {
                "all".to_owned()
            } else {
                id.to_string()
            };
            rig.report(
                &format!("site/{site}/meter/{level}"),
                json!({"y": 1, "id": id}),
                SECOND,
            );
        };
        // The first meters find the inputs waiting, and `ab` is not under `a`.
        for (topic, value) in [("price", 5), ("site/a/air", 10), ("site/ab/air", 20)] {
            rig.send(topic, value);
        }
        let meters = [("a", 1), ("a", 2), ("ab", 1)];
        meters
            .iter()
            .for_each(|(site, id)| read(&mut rig, site, *id));
        rig.send("site/a/air", 11);
        rig.reload();
        meters
            .iter()
            .for_each(|(site, id)| read(&mut rig, site, *id));
        read(&mut rig, "a", 3);
        let air = |key| {
            Vec::from_iter(
                rig.engine.export("m", key).unwrap()[1..]
                    .iter()
                    .map(|row| row[2..].join(" ")),
            )
        };
        assert_eq!(rig.keys(), ["a/1", "a/2", "a/3", "ab/1"]);
        assert_eq!(air("a/2"), ["10.0 5.0", "11.0 5.0"]);
        assert_eq!(air("a/3"), ["11.0 5.0"]);
        assert_eq!(air("ab/1"), ["20.0 5.0", "20.0 5.0"]);
    }
}

#[test]
fn a_long_list_on_a_shared_input_is_thinned_and_keeps_its_mean_and_its_end() {
    let model = "target = 'y'\ntime = 't'\nhorizon = '2h'\nstep = '1h'\ninputs = [{ topic = 'out', field = 'v', time = 't' }]";
    let [shared, own] = [("d/+", "a"), ("d/a", "")].map(|(topic, key)| {
        let mut rig = Rig::new(&format!("topic = '{topic}'\n{model}"));
        for hour in 0..6 {
            rig.now = START + hour * HOUR;
            let reading = |second: i64| json!({"t": rig.now / SECOND - 3599 + second, "v": second});
            let list = json!(Vec::from_iter((0..3600).map(reading)));
            rig.send("out", list);
            rig.send("d/a", json!({"t": rig.now / SECOND, "y": hour}));
        }
        let rows = rig.engine.export("m", key).unwrap();
        (
            rig.status().readings,
            rows[rows.len() - 1][2].parse::<f64>().unwrap(),
        )
    });
    assert!(own.0 > 5 * 3600 && shared.0 < 6 * 260, "{own:?} {shared:?}");
    assert!((shared.1 / own.1 - 1.0).abs() < 0.01, "{own:?} {shared:?}");
}

#[test]
fn a_shared_weather_forecast_is_kept_once_and_predicts_as_ones_own() {
    let model = "target = 'y'\nhorizon = '6h'\nstep = '1h'\nfleet = false\ninputs = [{ topic = 'w', field = 'air', time = 't', ahead = true }]";
    let [mut fleet, mut single] =
        ["d/+", "d/0"].map(|topic| Rig::new(&format!("topic = '{topic}'\n{model}")));
    let mut random = Random::new(1);
    for hour in 0..60 {
        let t = Vec::from_iter((hour..hour + 1000).map(|hour| (START + hour * HOUR) / SECOND));
        let weather = json!({"t": t, "air": wander(&mut random, 1000, 10.0)});
        for rig in [&mut fleet, &mut single] {
            if hour % 6 == 1 {
                rig.send("w", &weather);
            }
            (0..20).for_each(|device| {
                _ = rig.send(&format!("d/{device}"), json!({"y": daily(rig.now)}))
            });
            rig.wait(HOUR);
        }
        if hour == 58 {
            fleet.reload();
        }
    }
    let first = fleet
        .output
        .predictions
        .iter()
        .filter(|one| one.from.key == "0");
    assert!(
        first
            .map(|one| one.prediction.clone())
            .eq(single.predictions())
    );
    let one_copy = 1000 * size_of::<crate::signal::Entry>();
    assert!(
        (one_copy * 9 / 10..one_copy * 11 / 10)
            .contains(&fleet.engine.fleets[0].plan.shared_series.bytes())
    );
}
