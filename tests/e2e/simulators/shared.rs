//! The simulators' targets, of which the road's needs recorded data.

use super::*;

const ROAD_DATA: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../shared/data/road3d_half.csv"
);

fn spiral_and_road_meet_their_targets(broker: &Broker) {
    let angd = Angd::start(broker, BENCHMARKS);
    let mut accuracies = ["0", "1", "2"].map(|seed| {
        let result = score(SPIRAL, &angd, &["--seed", seed]);
        assert!(result["train_samples"] == 200_000 && result["test_samples"] == 2_000);
        result["test_accuracy"].as_f64().unwrap()
    });
    accuracies.sort_by(f64::total_cmp);
    assert!(accuracies[1] >= 0.9, "{accuracies:?}");

    let road = score(ROAD, &angd, &["--data", ROAD_DATA, "--epochs", "2"]);
    assert!(road["train_samples"] == 150_000 && road["test_samples"] == 68_481);
    assert!(road["test_nmse"].as_f64().unwrap() <= 0.3);
}

#[test]
#[cfg(feature = "broker")]
#[ignore = "needs the shared data"]
fn spiral_and_road_meet_their_targets_through_the_embedded_broker() {
    spiral_and_road_meet_their_targets(&Broker::Embedded);
}

#[test]
#[ignore = "needs Mosquitto and the shared data"]
fn spiral_and_road_meet_their_targets_through_mosquitto() {
    spiral_and_road_meet_their_targets(&Mosquitto::start().broker());
}
