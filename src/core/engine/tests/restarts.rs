//! The same events give the same predictions, on any number of threads and across restarts.

use crate::engine::rig::*;
use crate::engine::{Checkpoint, StateId};

pub const MODELS: &str = "
[model.m]
topic = 'd/+'
target = 'y'
inputs = ['a', 'mode', { topic = 'weather' }]
horizon = '1m'
curve = true
[model.timed]
topic = 'd/+'
target = 'total'
counter = true
time = 'at'
horizon = '30s'
[model.estimate]
topic = 'd/+'
target = 'y'
inputs = ['a', 'mode']
window = 64
[model.next]
topic = 'd/+'
target = 'y'
horizon = 2
optimizer = 'adam'
watch = ['y', 'a', { topic = 'weather' }]
[model.class]
topic = 'd/+'
target = 'mode'
inputs = ['a']
classes = ['heat', 'cool', 'eco']
[model.soft]
topic = 'd/+'
target = 'y'
delay = '5s'
inputs = [{ topic = 'weather' }]
[model.lab]
topic = 'd/+'
target = 'lab'
inputs = ['a', { field = 'y', dead_time = '4s', lag = '9s' }]
learn_while = { field = 'mode', is = ['heat', 'cool'] }
[model.sum]
topic = 'd/+'
target = 'y'
add = [{ topic = 'weather' }]
horizon = '1m'
[model.words]
topic = 'd/+'
text = 'mode'
";

/// Three devices, with every kind of trouble now and then.
pub fn troubled(seed: u64) -> Rig {
    let (mut rig, mut random, mut level) = (Rig::with_config(MODELS), Random::new(seed), 20.0);
    for i in 0..1500 {
        let (a, mut at) = (random.normal(), rig.now);
        let mut y = json!(level + a);
        match random.below(200) {
            0 => y = json!(1e30),
            1 => y = json!(null),
            2 => at -= 3 * HOUR,
            3 => at += 900 * DAY,
            4 => at = 0,
            5 => rig.now += [-HOUR, 20 * MINUTE][random.below(2)],
            6 => _ = rig.send("d/0", "{\"y\": 2"),
            7..60 => _ = rig.send("weather", random.normal()),
            _ => {}
        }
        level += if i == 700 { 100.0 } else { 0.0 };
        let mode = ["heat", "cool", "eco"][random.below(3)];
        let mut payload = json!({"y": y, "a": a, "mode": mode, "total": i, "at": timestamp(at)});
        if i % 7 == 0 {
            payload["lab"] = json!(a + level);
        }
        let topic = format!("d/{}", random.below(3));
        rig.message(&topic, payload, random.below(100) == 0);
        rig.wait(random.below(4000) as i64 * 1000);
    }
    assert_eq!(rig.dropped(Reason::Panic).0, 0);
    assert!(!rig.output.alarms.is_empty());
    let models = rig.engine.models(rig.now);
    assert!(models.iter().all(|model| model.predictions > 100));
    rig
}

pub fn published(output: &Output, after: u64) -> Vec<(u64, &str, Vec<u8>)> {
    let predictions = output.predictions.iter();
    let predictions = predictions.map(|one| (one.event, &*one.from.topic, one.json.to_vec()));
    let alarms = output.alarms.iter();
    let alarms = alarms.map(|one| {
        (
            one.event,
            &*one.from.topic,
            format!("{:?}", one.alarm).into_bytes(),
        )
    });
    let all = predictions.chain(alarms);
    all.filter(|(event, ..)| *event > after).collect()
}

#[test]
fn neither_threads_nor_the_length_of_runs_change_a_prediction() {
    let rig = troubled(1);
    for (threads, run) in [(1, 5000), (2, 97), (5, 5000)] {
        let (mut engine, mut output) = (Engine::new(settings(MODELS), threads), Output::default());
        rig.events
            .chunks(run)
            .for_each(|events| engine.apply(events, &mut output));
        assert!(
            published(&output, 0) == published(&rig.output, 0),
            "{threads} threads"
        );
    }
}

#[test]
fn checkpoints_taken_at_different_moments_and_a_replay_give_an_unbroken_run() {
    for seed in 2..6 {
        let (rig, mut random) = (troubled(seed), Random::new(seed));
        let (mut engine, mut done) = (Engine::new(settings(MODELS), 1), 0);
        let mut advance = |engine: &mut Engine, count: usize| {
            engine.apply(&rig.events[done..done + count], &mut Output::default());
            done += count;
        };
        advance(&mut engine, 50 + random.below(rig.events.len() - 1000));
        let mut restarted = Engine::new(settings(MODELS), 2);
        for id in engine.changed() {
            restarted.restore(&engine.checkpoint(&id).unwrap()).unwrap();
            advance(&mut engine, random.below(20));
        }
        let mut output = Output::default();
        restarted.recall(rig.output.fleet_updates.clone(), Vec::new());
        restarted.apply(&rig.events, &mut output);
        assert!(
            published(&output, done as u64) == published(&rig.output, done as u64),
            "seed {seed}"
        );
        assert_eq!(restarted.models(rig.now), rig.engine.models(rig.now));
    }
}

#[test]
fn a_replay_across_an_edit_gives_an_unbroken_run_whenever_the_checkpoints_were_taken() {
    let edited = MODELS
        .replace("horizon = '1m'", "horizon = '2m'")
        .replace("['a', 'mode']", "['mode']")
        .replace("'adam'", "'sgd'");
    let (rig, mut random) = (troubled(6), Random::new(6));
    let (before, after) = rig.events.split_at(rig.events.len() / 2);
    let (mut live, mut checkpoints) = (Rig::with_config(MODELS), Vec::new());
    let mut play = |live: &mut Rig, events: &[Event]| {
        for event in events {
            live.now = event.at;
            live.apply(event.kind.clone());
            if let Some(slice) = live.engine.next_slice().filter(|_| random.below(4) == 0) {
                live.apply(slice);
            }
            // Each instance's is taken at a moment of its own, before, during or after retraining.
            let taken = |id: &StateId| checkpoints.iter().any(|one: &Checkpoint| one.id == *id);
            let near = event.number.abs_diff(after[0].number) < 150;
            let mut changed = live.engine.changed().into_iter();
            let next = changed.find(|id| id.key.is_some() && !taken(id));
            if let Some(id) = next.filter(|_| near && random.below(14) == 0) {
                checkpoints.extend(live.engine.checkpoint(&id));
            }
        }
    };
    play(&mut live, before);
    let edit = live.events.len();
    live.engine.configure(settings(&edited));
    play(&mut live, after);

    let (mut restarted, mut output) = (Engine::new(settings(MODELS), 2), Output::default());
    checkpoints
        .iter()
        .for_each(|checkpoint| restarted.restore(checkpoint).unwrap());
    restarted.recall(live.output.fleet_updates.clone(), Vec::new());
    restarted.apply(&live.events[..edit], &mut output);
    restarted.configure(settings(&edited));
    restarted.apply(&live.events[edit..], &mut output);
    let last = checkpoints.iter().map(|one| one.last_event).max().unwrap();
    assert!(last > edit as u64 + 50 && published(&output, last) == published(&live.output, last));
}

#[test]
fn state_with_a_changed_byte_is_refused_or_taken_but_never_a_panic() {
    let mut rig =
        Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['a']\nhidden = 1\nbatch = 2\nwindow = 8");
    (0..20).for_each(|i| _ = rig.report("t", json!({"y": i % 7, "a": i % 5}), SECOND));
    let id = rig.engine.changed().into_iter().find(|id| id.key.is_some());
    let sound = rig.engine.checkpoint(&id.unwrap()).unwrap();
    let refused = (0..sound.body.len()).filter(|at| {
        let mut damaged = sound.clone();
        damaged.body[*at] = 0xf6;
        Engine::new(rig.engine.settings().clone(), 1)
            .restore(&damaged)
            .is_err()
    });
    assert!(refused.count() > 100);
}
