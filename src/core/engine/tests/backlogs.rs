//! Pauses: they let other models go on, and change no result.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::restarts::{MODELS, published, troubled};
use crate::engine::Caller;
use crate::engine::rig::*;

/// Runs `work` for a caller that wants a pause from the time that it is asked after this many.
fn pausing_after(count: usize, work: impl FnOnce(Caller)) {
    let asked = AtomicUsize::new(0);
    let wants_pause = || asked.fetch_add(1, Relaxed) >= count;
    work(Caller {
        wants_pause: &wants_pause,
        ..Caller::default()
    });
}

/// What each instance has published after an event, in its order.
fn by_instance(output: &Output, after: u64) -> Vec<(u64, &str, Vec<u8>)> {
    let mut all = published(output, after);
    all.sort_by_key(|(_, topic, _)| *topic);
    all
}

#[test]
fn pauses_at_any_moments_change_no_prediction_and_spoil_no_checkpoint() {
    for (seed, threads) in [(1, 1), (2, 3)] {
        let (rig, mut random) = (troubled(seed), Random::new(seed));
        let (mut engine, mut output) = (Engine::new(settings(MODELS), threads), Output::default());
        let mut restarted = Engine::new(settings(MODELS), 1);
        let (mut left, mut unstored, mut most_waiting) = (&rig.events[..], None, 0);
        while !left.is_empty() || engine.is_behind() {
            let events = left.split_off(..random.below(30).min(left.len())).unwrap();
            pausing_after(random.below(200), |caller| {
                engine.apply_for(caller, events, &mut output)
            });
            pausing_after(random.below(150), |caller| {
                engine.resume(caller, &mut output)
            });
            most_waiting = most_waiting.max(engine.backlog_bytes());
            if left.len() < rig.events.len() * 2 / 3 {
                let instances = || Vec::from_iter(engine.states().filter(|id| id.key.is_some()));
                if let Some(id) = unstored.get_or_insert_with(instances).pop() {
                    restarted.restore(&engine.checkpoint(&id).unwrap()).unwrap();
                }
            }
        }
        assert!(most_waiting > 10_000 && unstored == Some(Vec::new()));
        assert!(
            by_instance(&output, 0) == by_instance(&rig.output, 0),
            "seed {seed}"
        );
        restarted.recall(rig.output.fleet_updates.clone(), Vec::new());
        restarted.apply(&rig.events, &mut Output::default());
        for engine in [engine, restarted] {
            assert_eq!(engine.models(rig.now), rig.engine.models(rig.now));
        }
    }
}

#[test]
fn a_model_that_is_behind_holds_up_no_other_and_wants_no_tick() {
    let mut rig = Rig::with_config(
        "[model.m]\ntopic = 'd'\ninstance = 'id'\ntarget = 'y'\nhorizon = '1h'\nfleet = false\n[model.other]\ntopic = 's'\nhorizon = 1",
    );
    let burst = json!(Vec::from_iter((0..500).map(|id| json!({"id": id, "y": 1}))));
    let event = |number, topic: &str, payload: String| Event {
        number,
        at: START,
        kind: EventKind::Message {
            topic: topic.into(),
            payload: payload.into(),
            retained: false,
        },
    };
    for event in [
        event(1, "d", burst.to_string()),
        event(2, "d", burst.to_string()),
        event(3, "s", "7".into()),
    ] {
        pausing_after(10, |caller| {
            rig.engine.apply_for(caller, &[event], &mut rig.output)
        });
    }
    let topics = |rig: &Rig| {
        Vec::from_iter(
            rig.output
                .predictions
                .iter()
                .map(|one| one.from.topic.clone()),
        )
    };
    assert_eq!(
        (topics(&rig).len(), &*topics(&rig)[10]),
        (11, "angd/other/prediction")
    );
    assert_eq!(
        (rig.engine.first_unfinished(), rig.engine.next_tick()),
        (Some(1), None)
    );
    rig.engine.resume(Caller::default(), &mut rig.output);
    assert_eq!(topics(&rig).len(), 501);
    assert!(!rig.engine.is_behind() && rig.engine.next_tick().is_some());
    assert_eq!(rig.engine.models(START)[0].readings, 1000);
}

#[test]
fn silent_instances_make_room_as_soon_as_their_model_has_caught_up() {
    let mut rig = Rig::with_config(
        "limits.instances = 20\n[model.m]\ntopic = 'd/+'\nhorizon = 1\ninputs = [{ topic = 'w' }]\n[model.other]\ntopic = 's/+'\nhorizon = 1",
    );
    (0..240).for_each(|i| _ = rig.report(&format!("d/{}", i % 20), i % 7, SECOND));
    rig.wait(400 * DAY);
    rig.send("w", 1);
    let weather = Event {
        number: 242,
        ..rig.events[240].clone()
    };
    rig.events.push(weather.clone());
    pausing_after(1, |caller| {
        rig.engine.apply_for(caller, &[weather], &mut rig.output)
    });
    assert!(rig.send("s/new", 1).is_empty());
    rig.engine.resume(Caller::default(), &mut rig.output);
    assert_eq!(rig.send("s/new", 1).len(), 1);
}
