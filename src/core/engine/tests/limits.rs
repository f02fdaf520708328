//! At the limits: edits, silent instances, and what is counted.

use crate::engine::rig::*;
use crate::engine::{Action, Order, check_edit};

const FLEET: &str = "[model.m]\ntopic = 'd/+'\nhorizon = 1\nfleet = false";

fn problem(rig: &Rig) -> Option<String> {
    rig.engine.models(rig.now).remove(0).limit_problem
}

fn order(rig: &mut Rig, action: Action) {
    rig.apply(EventKind::Command(
        Order {
            model: "m".into(),
            action,
        }
        .into(),
    ));
}

#[test]
fn the_longest_silent_instance_makes_room_and_comes_back_whole() {
    let (mut rig, mut roomy) = (
        Rig::with_config(&format!("limits.instances = 3\n{FLEET}")),
        Rig::with_config(FLEET),
    );
    for rig in [&mut rig, &mut roomy] {
        for device in ["old", "older", "live"].into_iter().rev() {
            (0..40).for_each(|i| _ = rig.report(&format!("d/{device}"), i % 7, MINUTE));
        }
        rig.wait(6 * DAY);
        rig.send("d/live", 1);
        rig.report("d/new", 1, 2 * DAY);
    }
    assert!(
        problem(&rig)
            .unwrap()
            .contains("d/new: the limit of 3 instances")
    );
    for rig in [&mut rig, &mut roomy] {
        rig.send("d/new", 1);
        rig.reload();
    }
    let status = rig.engine.models(rig.now).remove(0);
    assert_eq!(
        (status.unloaded, status.readings, status.limit_problem),
        (1, 122, None)
    );
    assert_eq!(rig.keys(), ["live", "new", "old"]);
    for value in 0..20 {
        assert_eq!(
            rig.report("d/older", value, MINUTE),
            roomy.report("d/older", value, MINUTE)
        );
    }
    assert_eq!(rig.keys(), ["live", "new", "older"]);

    assert!(rig.send("d/old", 1).is_empty() && problem(&rig).is_some());
    order(
        &mut rig,
        Action::Reset {
            keys: Some(vec!["new".into()]),
            unused: Vec::new(),
        },
    );
    assert_eq!(problem(&rig), None);
    order(
        &mut rig,
        Action::Rename {
            old: "old".into(),
            new: "renamed".into(),
        },
    );
    assert_eq!(rig.send("d/renamed", 1)[0].reading, 41);
}

#[test]
fn an_edit_is_refused_just_past_the_limit_on_memory_and_a_lower_limit_is_not() {
    let config = |megabytes: u64, more: &str| {
        settings(&format!("limits.memory = '{megabytes}MB'\n{FLEET}\n{more}"))
    };
    let (old, larger) = (
        config(100, ""),
        "inputs = [{ topic = 'a' }, { topic = 'b' }]",
    );
    let fits = |count: &usize| check_edit(&old, &config(100, larger), |_| *count).is_ok();
    let most = (1..1000).take_while(fits).count();
    let mut rig = Rig::with_config("");
    rig.engine.configure(config(100, larger));
    (0..1000).for_each(|device| _ = rig.send(&format!("d/{device}"), 1));
    assert_eq!(rig.keys().len(), most);
    let refusal = check_edit(&old, &config(100, larger), |_| most + 1).unwrap_err();
    assert!(refusal.contains("101 MB of memory"), "{refusal}");
    assert_eq!(check_edit(&old, &config(1, ""), |_| most), Ok(()));
}

#[test]
fn an_instance_that_met_the_limit_keeps_its_inputs_again_once_that_is_raised() {
    let config = |memory: &str| {
        format!(
            "limits.memory = '{memory}'\n[model.m]\ntopic = 'lab'\ntarget = 'y'\ntime = 't'\ninputs = [{{ topic = 'x' }}]"
        )
    };
    let mut rig = Rig::with_config(&config("1MB"));
    for (turn, learned) in [0, 1, 2].into_iter().enumerate() {
        (0..300).for_each(|i| _ = rig.report("x", i % 11, SECOND));
        rig.send("lab", json!({"t": rig.now / SECOND - 200, "y": turn}));
        assert_eq!(rig.status().learned, learned);
        rig.engine.configure(settings(&config("2GB")));
    }
}
