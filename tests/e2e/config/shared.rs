//! Payloads in the shapes that real devices send, through the engine.

use std::sync::Arc;

use angd_core::config::Settings;
use angd_core::engine::{Engine, Event, EventKind, Output};
use angd_core::time::timestamp;
use serde_json::Value;

/// Half a minute after the times in the payloads.
const ARRIVAL: i64 = 1_772_360_130_000_000;

#[test]
#[ignore = "needs ../shared"]
fn every_shared_payload_gives_its_value_and_its_time() {
    let cases = std::fs::read_to_string(super::project("../shared/payloads.jsonl")).unwrap();
    assert!(cases.lines().count() >= 50);
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let mut config = "[model.m]\ntopic = 't'\nhorizon = 1\n".to_owned();
        for key in ["target", "format", "time", "range"] {
            config.extend(case.get(key).map(|value| format!("{key} = {value}\n")));
        }
        let mut engine = Engine::new(Arc::new(Settings::from_toml(&config).unwrap()), 1);
        let kind = EventKind::Message {
            topic: "t".into(),
            payload: case["payload"].as_str().unwrap().to_owned().into(),
            retained: false,
        };
        let (number, at, mut output) = (1, ARRIVAL, Output::default());
        engine.apply(&[Event { number, at, kind }], &mut output);

        let json = output
            .predictions
            .first()
            .map(|p| serde_json::from_slice(&p.json).unwrap());
        let prediction: Value = json.unwrap_or_default();
        assert_eq!(
            prediction["observed"].as_f64(),
            case["value"].as_f64(),
            "{line}"
        );
        match case["at"].as_str() {
            Some("arrival") => assert_eq!(prediction["time"], timestamp(ARRIVAL).to_string()),
            Some(time) => assert_eq!(prediction["time"], time, "{line}"),
            None if case["value"].is_null() => assert!(!output.notices.is_empty(), "{line}"),
            None => {}
        }
    }
}
