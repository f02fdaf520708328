//! Trained state with some bytes changed, as if damage had got past the checksum. The engine must
//! refuse it or go on, and what it publishes must be finite.
#![no_main]

use std::sync::{Arc, LazyLock};

use angd_core::config::Settings;
use angd_core::engine::{Checkpoint, Engine, Event, EventKind, Output};
use angd_core::time::{MINUTE, SECOND};

const SMALL: &str = "topic = 'a/+', time = 't', batch = 2, window = 8";
const MODELS: [&str; 6] = [
    "target = 'y', hidden = 1, inputs = ['x', 'word']",
    "target = 'y', hidden = 1, inputs = [{ topic = 'b', field = 'x' }]",
    "target = 'on', hidden = 1, inputs = ['x'], classes = ['0', '1']",
    "target = 'y', hidden = 1, horizon = 2, optimizer = 'adam'",
    "target = 't', hidden = 1, horizon = '2m', step = '1m', curve = true, counter = true",
    "text = 'word', themes = 2",
];
const TRAINING: u64 = 60;

fn events(numbers: std::ops::Range<u64>) -> Vec<Event> {
    let event = |number: u64| {
        let at = 1_772_360_100 * SECOND + number as i64 * MINUTE / 2;
        let (t, x, on) = (at / SECOND, number % 7, number / 2 % 2);
        let word = ["heat", "cool", "idle"][number as usize % 3];
        let payload = format!(r#"{{"t":{t},"x":{x},"y":{x}.5,"on":{on},"word":"{word}"}}"#);
        let kind = match number % 8 {
            7 => EventKind::Tick,
            phase => EventKind::Message {
                topic: ["a/1", "b"][phase as usize % 2].into(),
                payload: payload.into(),
                retained: false,
            },
        };
        Event { number, at, kind }
    };
    numbers.map(event).collect()
}

static TRAINED: LazyLock<Vec<(Arc<Settings>, Checkpoint)>> = LazyLock::new(|| {
    let train = |model| {
        let text = format!("model.m = {{ {SMALL}, {model} }}");
        let settings = Arc::new(Settings::from_toml(&text).unwrap());
        let mut engine = Engine::new(settings.clone(), 1);
        engine.apply(&events(1..TRAINING), &mut Output::default());
        let ids = engine.changed().into_iter();
        ids.map(move |id| (settings.clone(), engine.checkpoint(&id).unwrap()))
    };
    MODELS.into_iter().flat_map(train).collect()
});

libfuzzer_sys::fuzz_target!(
    // The engine catches a model's panic. Only one that escapes it is a finding.
    init: std::panic::set_hook(Box::new(|panic| eprintln!("{panic}"))),
    |bytes: &[u8]| {
        let Some((&choice, patches)) = bytes.split_first() else {
            return;
        };
        let (settings, checkpoint) = &TRAINED[usize::from(choice) % TRAINED.len()];
        let mut checkpoint = checkpoint.clone();
        for &[low, high, byte] in patches.as_chunks().0 {
            let at = usize::from(u16::from_le_bytes([low, high])) % checkpoint.body.len();
            checkpoint.body[at] = byte;
        }
        let mut engine = Engine::new(settings.clone(), 1);
        if engine.restore(&checkpoint).is_err() {
            return;
        }
        let (events, mut output) = (events(TRAINING..TRAINING + 10), Output::default());
        engine.models(events[0].at);
        engine.detail("m", "1", events[0].at);
        engine.apply(&events, &mut output);
        for published in output.predictions {
            assert!(!String::from_utf8_lossy(&published.json).contains(r#""value":null"#));
        }
        for id in engine.changed() {
            engine.checkpoint(&id);
        }
    }
);
