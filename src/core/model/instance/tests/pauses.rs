//! `learn_while`, on every kind of model.

use crate::engine::rig::*;

const STEP: Micros = 10 * MINUTE;

/// Ten days of a machine, which on the ninth stands and gives `idle` values. Its state is on its own topic too.
fn machine(model: &str, idle: f64) -> Rig {
    let (mut rig, mut random) = (Rig::new(model), Random::new(1));
    for turn in 0..10 * 144 {
        let (running, noise) = (turn / 144 != 8, 0.2 * random.normal());
        let a = noise + if running { daily(rig.now) } else { idle };
        let (mode, line) = if running {
            ("Run", "pump started".to_owned())
        } else {
            ("CIP", format!("pump rinse{}", "x".repeat(idle as usize)))
        };
        rig.send("state", mode);
        let payload = json!({"running": running, "speed": 9 * u8::from(running), "a": a, "y": 2.0 * a, "hot": a > 20.0, "line": line});
        rig.report("t", payload, STEP);
    }
    rig
}

#[test]
fn what_comes_while_it_is_off_changes_nothing_that_follows() {
    for model in [
        "target = 'y'\ninputs = ['a']",
        "target = 'hot'\ninputs = ['a']\nclasses = [false, true]",
        "target = 'y'\ninputs = ['a']\nhorizon = 3",
        "target = 'y'\ninputs = ['a']\nhorizon = '1h'",
        "text = 'line'",
    ] {
        for rule in [
            "'running'",
            "{ field = 'speed', above = 5 }",
            "{ topic = 'state', is = ['run', 'idle'] }",
        ] {
            let [one, other] = [2.0, 17.0]
                .map(|idle| machine(&format!("topic = 't'\n{model}\nlearn_while = {rule}"), idle));
            let between = |rig: &Rig, from, to| {
                let mut made = rig.predictions();
                made.retain(|made| (START + from..START + to).contains(&made.issued));
                made
            };
            let later = between(&one, 9 * DAY + STEP, 10 * DAY);
            assert!(
                later.len() > 140 && later == between(&other, 9 * DAY + STEP, 10 * DAY),
                "{model} with {rule}"
            );
            let paused = between(&one, 8 * DAY + STEP, 9 * DAY);
            assert!(
                paused.len() > 140 && paused.iter().all(|made| made.learned == paused[0].learned),
                "{model} with {rule}"
            );
            assert_eq!(one.status().dropped, []);
        }
    }
}

#[test]
fn a_watch_raises_no_alarm_for_a_shutdown() {
    let [with, without] = ["learn_while = 'running'", ""]
        .map(|rule| machine(&format!("topic = 't'\nwatch = ['a', 'y']\n{rule}"), 2.0));
    assert_eq!(with.alarms(), []);
    assert_ne!(without.alarms(), []);

    let model = "topic = 't'\nwatch = ['a']\nlearn_while = { topic = 'state', is = 'run' }";
    let mut rig = machine(model, 2.0);
    rig.report("state", "off", 2 * DAY);
    rig.report("state", "run", STEP);
    assert!(rig.output.alarms.is_empty());
    rig.wait(2 * HOUR);
    assert_eq!(rig.output.alarms.len(), 1);
}

#[test]
fn the_status_says_why_it_learns_nothing_and_what_is_wrong_with_the_source() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['a']\nlearn_while = 'mode'");
    rig.report("t", json!({"y": 1, "a": 1}), STEP);
    let (_, example) = rig.dropped(Reason::NoField);
    assert_eq!(example, "no field \"mode\" on t; it has y, a");
    rig.report("t", json!({"mode": "rinse"}), STEP);
    assert!(rig.dropped(Reason::Invalid).1.contains("is = ["));
    rig.report("t", json!({"mode": "OFF"}), STEP);
    let why = rig.status().not_learning.unwrap();
    assert_eq!(why, "mode on t says that it is not running");
    rig.edit("topic = 't'\ntarget = 'y'\ninputs = ['a']");
    rig.report("t", json!({"y": 1, "a": 1}), STEP);
    assert_eq!((rig.status().learned, rig.status().not_learning), (2, None));
}

#[test]
fn a_state_without_a_timestamp_holds_whatever_the_devices_clock_says() {
    for off in [0, -10 * SECOND, -HOUR, -400 * DAY, 5 * MINUTE] {
        let mut rig = Rig::new(
            "topic = 't'\ntarget = 'y'\ntime = 'at'\ninputs = ['x']\nlearn_while = { topic = 'run' }",
        );
        for (state, count) in [("OFF", 30), ("ON", 50)] {
            rig.send("run", state);
            for x in 0..count {
                rig.wait(SECOND);
                let at = timestamp(rig.now + off);
                rig.send("t", json!({"at": at, "x": x % 7, "y": x % 7}));
            }
            rig.wait(SECOND / 2);
        }
        let status = rig.status();
        assert_eq!((status.learned, status.not_learning), (50, None), "{off}");
    }
}
