//! Any bytes as Sparkplug births, data and deaths, through an engine. No model may panic.
#![no_main]

use std::sync::{Arc, LazyLock};

use angd_core::config::Settings;
use angd_core::engine::{Engine, Event, EventKind, Output};
use angd_core::time::SECOND;

const TOPICS: [&str; 6] = [
    "NBIRTH/n",
    "NDEATH/n",
    "DBIRTH/n/d",
    "DDATA/n/d",
    "DDEATH/n/d",
    "NDATA/n",
];

static SETTINGS: LazyLock<Arc<Settings>> = LazyLock::new(|| {
    let model =
        "topic = 'spBv1.0/g/DDATA/+/+', target = 'y', horizon = 1, watch = true, hidden = 1";
    let inputs = "inputs = ['x', 't/z', { topic = 'spBv1.0/g/NDATA/n', field = 'x' }]";
    Settings::from_toml(&format!("model.m = {{ {model}, {inputs} }}"))
        .unwrap()
        .into()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let messages = bytes
        .split(|byte| *byte == 0xfe)
        .filter_map(<[u8]>::split_first);
    let event = |(number, (topic, payload)): (u64, (&u8, &[u8]))| Event {
        number,
        at: (1_772_360_100 + number as i64) * SECOND,
        kind: EventKind::Message {
            topic: format!("spBv1.0/g/{}", TOPICS[usize::from(*topic) % TOPICS.len()]),
            payload: payload.to_vec().into(),
            retained: false,
        },
    };
    let events: Vec<Event> = (1..).zip(messages).map(event).collect();
    Engine::new(SETTINGS.clone(), 1).apply(&events, &mut Output::default());
});
