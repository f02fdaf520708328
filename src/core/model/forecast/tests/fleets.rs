//! A new device's first days, with and without its fleet.

use crate::engine::rig::*;

type DayShape = fn(Micros) -> f64;

fn sun(time: Micros) -> f64 {
    (-(TAU * time.rem_euclid(DAY) as f64 / DAY as f64).cos()).max(0.0)
}

/// The error of a new device's curves in its first three days, among five solar roofs.
fn first_days(setting: &str, shape: DayShape) -> f64 {
    let mut rig = Rig::new(&format!(
        "topic = 'd/+'\nhorizon = '24h'\ncurve = true\n{setting}"
    ));
    let (mut random, mut errors) = (Random::new(1), Vec::new());
    for hour in 0..9 * 24 {
        for device in 0..5 {
            rig.send(
                &format!("d/{device}"),
                (3.0 + f64::from(device)) * sun(rig.now) * (1.0 + 0.2 * random.normal()),
            );
        }
        if hour >= 6 * 24 {
            rig.send("d/new", shape(rig.now) * (1.0 + 0.05 * random.normal()));
        }
        rig.wait(HOUR);
    }
    for published in rig
        .output
        .predictions
        .iter()
        .filter(|published| published.from.key == "new")
    {
        errors.extend(
            numeric(&published.prediction)
                .curve
                .iter()
                .map(|slot| slot.value - shape(slot.time)),
        );
    }
    rms(errors)
}

#[test]
fn a_new_roof_knows_the_sun_and_a_device_unlike_the_others_loses_little() {
    let shapes: [(DayShape, f64); 4] = [
        (|time| 4.0 * sun(time), 0.7),
        (|time| 4.0 * sun(time + 12 * HOUR), 1.1),
        (|time| 500.0 + 4000.0 * sun(time + 6 * HOUR), 1.1),
        (daily, 1.1),
    ];
    for (index, (shape, most)) in shapes.into_iter().enumerate() {
        let ratio = first_days("", shape) / first_days("fleet = false", shape);
        assert!(ratio < most, "shape {index}: {ratio}");
    }
}
