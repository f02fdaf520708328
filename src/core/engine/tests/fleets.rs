//! Many instances: limits, floods, panics and changes of the config.

use angd_math::{Network, Tuning};

use crate::engine::rig::*;
use crate::stored::{decode, encode};

const FLEET: &str = "[model.m]\ntopic = 'd/+'\nhorizon = 1";

#[test]
fn a_flood_of_new_topics_is_refused_and_pushes_out_no_trained_instance() {
    for limit in ["instances = 10", "memory = '5MB'"] {
        let mut rig = Rig::with_config(&format!("[limits]\n{limit}\n{FLEET}"));
        (0..20).for_each(|i| _ = rig.report("d/trained", i, SECOND));
        (0..1000).for_each(|i| _ = rig.send(&format!("d/{i}"), 1));
        let kept = rig.keys().len() as u64;
        assert!((5..=20).contains(&kept) && rig.dropped(Reason::Limit).0 == 1001 - kept);
        rig.wait(2 * DAY);
        assert_eq!(rig.send("d/new", 1).len(), 1);
        assert_eq!(rig.keys()[kept as usize - 2..], ["new", "trained"]);
        assert_eq!(rig.output.storage_changes.len(), 1);
        assert_eq!(rig.send("d/trained", 1)[0].reading, 21);
    }
}

#[test]
fn a_flood_of_inputs_for_devices_that_never_come_takes_bounded_memory() {
    let mut rig = Rig::with_config(&format!("{FLEET}\ninputs = [{{ topic = 'in/+' }}]"));
    (0..30_000).for_each(|i| _ = rig.send(&format!("in/{i}"), " ".repeat(1000) + "1"));
    let id = rig.engine.changed().remove(0);
    assert!(rig.keys().is_empty() && rig.engine.checkpoint(&id).unwrap().body.len() < 10 << 20);
}

/// Sets the stored count of an estimate's updates so that the second one from now overflows it.
fn exhaust_updates(rig: &mut Rig, key: &str) {
    let id = rig
        .engine
        .states()
        .find(|id| id.key.as_deref() == Some(key));
    let mut checkpoint = rig.engine.checkpoint(&id.unwrap()).unwrap();
    let mut sections: Vec<(String, u32, Vec<u8>)> = decode(&checkpoint.body).unwrap();
    let estimate = sections.iter_mut().find(|(name, ..)| name == "estimate");
    let (.., bytes) = estimate.unwrap();
    // Before the count come the network, the optimizer's tuning and the number of weights.
    let (_, start): ((Network, Tuning, usize), _) =
        bincode::decode_from_slice(bytes, bincode::config::legacy()).unwrap();
    bytes[start..start + 8].copy_from_slice(&(u64::MAX - 1).to_le_bytes());
    checkpoint.body = encode(&sections);
    rig.engine.restore(&checkpoint).unwrap();
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "needs overflow checks")]
fn a_panic_in_the_middle_of_an_update_costs_only_its_message() {
    const MODEL: &str = "topic = 'd/+'\ntarget = 'y'\ninputs = ['a']\nfleet = false";
    let (mut rig, mut control, mut random) = (Rig::new(MODEL), Rig::new(MODEL), Random::new(1));
    for i in 0..600 {
        // The sample that fills a batch.
        if i == 399 {
            exhaust_updates(&mut rig, "struck");
            assert!(rig.send("d/struck", json!({"y": 3.2, "a": 0})).is_empty());
            assert_eq!(rig.instances()[1].state, InstanceState::WarmingUp);
            rig.retrain();
        }
        let a = random.normal();
        let payload = json!({"y": 3.0 + a.sin() + 0.1 * random.normal(), "a": a});
        assert_eq!(
            rig.send("d/other", &payload),
            control.send("d/other", &payload)
        );
        let [struck, spared] =
            [&mut rig, &mut control].map(|rig| rig.report("d/struck", &payload, SECOND));
        assert_eq!(struck.len(), spared.len());
        for (struck, spared) in struck.iter().zip(&spared) {
            assert!((value(struck) - value(spared)).abs() < 1e-3, "{i}");
        }
    }
    assert_eq!(rig.dropped(Reason::Panic).0, 1);
}

#[test]
fn only_a_change_of_what_is_predicted_starts_afresh_and_can_be_undone() {
    let mut rig = Rig::with_config(FLEET);
    rig.send("d/a", 1);
    for (reading, edited) in [
        (2, format!("{FLEET}\nrange = [0, 9]")),
        (3, FLEET.replace("= 1", "= 2")),
    ] {
        assert!(rig.engine.configure(settings(&edited)).is_empty());
        assert_eq!(rig.send("d/a", 2)[0].reading, reading);
    }

    let unsaved = rig
        .engine
        .configure(settings(&format!("{FLEET}\ncounter = true")));
    rig.send("d/a", 3);
    assert_eq!(rig.status().readings, 1);
    rig.engine.configure(settings(FLEET));
    unsaved
        .iter()
        .for_each(|state| rig.engine.restore(&state.checkpoint()).unwrap());
    assert_eq!(rig.send("d/a", 4)[0].reading, 4);
}

#[test]
fn a_message_may_speak_of_thousands_of_devices() {
    let mut rig =
        Rig::new("topic = 't'\nformat = 'influx'\ntarget = 'v'\ninstance = 'id'\nhorizon = 1");
    let line = |i: i64| {
        let nanos = (START + i / 2000 * SECOND) * 1000;
        format!("air,id=d{} v={i} {nanos}\n", i % 2000)
    };
    let made = rig.send("t", (0..6000).map(line).collect::<String>());
    assert_eq!(made.len(), 6000);
    assert!(rig.keys().len() == 2000 && rig.instances().iter().all(|status| status.readings == 3));
}

#[test]
fn a_year_in_one_message_is_bounded_work_and_is_learned_in_slices() {
    let mut rig = Rig::new("topic = 't'\nformat = 'influx'\ntarget = 'v'\nhorizon = '1m'");
    let line = |hour: i64| {
        let nanos = (START - 365 * DAY + hour * HOUR) * 1000;
        format!("air v={} {nanos}\n", daily(hour * HOUR))
    };
    let made = rig.send("t", (0..8760).map(line).collect::<String>());
    assert!(made.len() < 10_000, "{}", made.len());
    assert_eq!(rig.dropped(Reason::TooLarge).0, 1);
    assert!(rig.retrain() > 1 && rig.status().readings == 8760);
}

#[test]
fn instances_that_would_grow_past_the_limit_on_memory_do_without() {
    let run = |memory: &str| {
        let mut rig = Rig::with_config(&format!(
            "[limits]\nmemory = '{memory}'\n[model.m]\ntopic = 'd/+'\ntarget = 'y'\ninputs = ['a', 'b']"
        ));
        for i in 0..30_000 {
            let label = json!({"y": i % 7});
            (0..4)
                .filter(|_| i % 600 == 0)
                .for_each(|device| _ = rig.send(&format!("d/{device}"), &label));
            (0..4).for_each(|device| {
                _ = rig.send(&format!("d/{device}"), json!({"a": i % 7, "b": i % 5}))
            });
            rig.wait(SECOND);
            rig.output.predictions.clear();
        }
        assert_eq!(rig.dropped(Reason::Limit).0 > 0, memory != "100MB");
        let ids = rig.engine.changed();
        ids.iter()
            .map(|id| rig.engine.checkpoint(id).unwrap().body.len())
            .sum::<usize>()
    };
    let [roomy, cramped] = ["100MB", "2500KB"].map(run);
    assert!(
        roomy > 2500 << 10 && cramped < 2500 << 10,
        "{roomy} and {cramped}"
    );
}

#[test]
fn a_forecast_from_one_stray_message_makes_room() {
    let mut rig =
        Rig::with_config("[limits]\ninstances = 1\n[model.m]\ntopic = 'd/+'\nhorizon = '30m'");
    rig.report("d/stray", 1, 2 * DAY);
    rig.send("d/real", 1);
    assert_eq!(rig.keys(), ["real"]);
}

#[test]
fn only_instances_that_changed_need_a_checkpoint() {
    let mut rig = Rig::with_config(FLEET);
    (0..5).for_each(|i| _ = rig.send(&format!("d/{i}"), 1));
    for id in rig.engine.changed() {
        rig.engine.checkpoint(&id);
    }
    rig.send("d/3", 2);
    let keys = Vec::from_iter(rig.engine.changed().into_iter().map(|id| id.key));
    assert_eq!(keys, [Some("3".to_owned())]);
}
