//! The limits in docs/settings.md.

use super::{Run, list, piped};

const FORECAST: &str = "[model.m]\ntopic = 't'\ntarget = 'v'\nhorizon = 1\n";
const MODEL: &str = "[model.m]\ntopic = 't'\ntarget = 'v'\n";

fn check(config: &str) -> Run {
    let config = format!("state_dir = '/nonexistent'\n{config}");
    piped("check --config /dev/stdin", &config)
}

/// `within` passes, and the count beside it is refused with `words`.
#[track_caller]
fn edge([within, past]: [usize; 2], words: &str, config: impl Fn(usize) -> String) {
    check(&config(within)).assert_passed();
    check(&config(past)).assert_refused(words);
}

#[test]
fn the_files_size_and_its_models() {
    let used = "state_dir = '/nonexistent'\n".len() + FORECAST.len();
    edge([4 << 20, (4 << 20) + 1], "limit of 4 MB", |bytes| {
        FORECAST.to_owned() + &"#".repeat(bytes - used)
    });
    edge([1000, 1001], "more than 1000 models", |count| {
        list(count, "", |n| FORECAST.replace(".m", &format!(".m{n}")))
    });
    edge([64, 65], "1 to 64 letters", |length| {
        FORECAST.replace(".m", &format!(".{}", "m".repeat(length)))
    });
}

#[test]
fn a_models_inputs_classes_and_themes() {
    let names = |count| list(count, ",", |n| format!("'n{n}'"));
    edge([256, 257], "limit of 256", |count| {
        format!("{MODEL}inputs = [{}]", names(count))
    });
    for counts in [[2, 1], [100, 101]] {
        edge(counts, "2 to 100", |count| {
            format!("{MODEL}inputs = 'x'\nclasses = [{}]", names(count))
        });
        edge(counts, "2 to 100", |count| {
            format!("model.m = {{ topic = 't', text = '', themes = {count} }}")
        });
    }
}

#[test]
fn a_forecasts_horizon_and_steps() {
    for (counts, words, setting) in [
        ([366, 367], "366d", "horizon = '#d'"),
        ([10_000, 10_001], "to 10000", "horizon = #"),
        (
            [10_000, 10_001],
            "most 10000 steps",
            "horizon = '#s'\nstep = '1s'",
        ),
        (
            [672, 673],
            "most 672 steps",
            "horizon = '#s'\nstep = '1s'\ncurve = true",
        ),
        ([100, 99], "100ms", "horizon = '9900ms'\nstep = '#ms'"),
    ] {
        edge(counts, words, |count| {
            MODEL.to_owned() + &setting.replace('#', &count.to_string())
        });
    }
}

#[test]
fn the_settings_of_learning() {
    let estimate = |count: usize, setting: &str| {
        let setting = setting.replace('#', &count.to_string());
        format!("{MODEL}inputs = 'x'\n{setting}")
    };
    // With one input, a layer of 4,096 and one of 242 make 999,910 parameters.
    for (counts, words, setting) in [
        ([4096, 4097], "to 4096", "optimizer = 'sgd'\nhidden = #"),
        (
            [242, 243],
            "parameters is past the limit",
            "optimizer = 'sgd'\nhidden = [4096, #]",
        ),
        ([2410, 2420], "or the optimizer \"ang-block\"", "hidden = #"),
        ([1024, 1025], "to 1024", "batch = #"),
        ([64, 65], "to 64", "replay = #"),
        ([10_000_000, 10_000_001], "to 10000000", "window = #"),
        ([604_800, 604_801], "to 7d", "delay = '#s'"),
        ([86_400, 86_401], "24h", "horizon = 1\ndelay = '#s'"),
    ] {
        edge(counts, words, |count| estimate(count, setting));
    }
    edge([8, 9], "at most 8 layers", |layers| {
        estimate(
            0,
            &format!("hidden = [{}]", list(layers, ",", |_| "2".into())),
        )
    });
    // Seven inputs and a label take 32 bytes.
    edge([4 << 20, (4 << 20) + 1], "at most 4194304", |window| {
        format!("{MODEL}inputs = ['a', 'b', 'c', 'd', 'e', 'f', 'g']\nwindow = {window}")
    });
    for (kappa, is_allowed) in [(0.5, false), (0.501, true), (1.0, true), (1.001, false)] {
        let run = check(&estimate(0, &format!("kappa = {kappa}")));
        match is_allowed {
            true => run.assert_passed(),
            false => run.assert_refused("above 0.5 and at most 1"),
        }
    }
}

#[test]
fn the_settings_outside_the_models() {
    let keep_alive = "mqtt = { url = 'mqtt://localhost', keep_alive = '#s' }";
    for (counts, words, setting) in [
        ([256, 257], "1 to 256", "threads = #"),
        ([1, 0], "1 to 256", "threads = #"),
        ([64 << 20, (64 << 20) + 1], "64", "limits.payload = #"),
        ([5, 4], "5s", keep_alive),
        ([43_200, 43_201], "12h", keep_alive),
    ] {
        edge(counts, words, |count| {
            setting.replace('#', &count.to_string()) + "\n" + FORECAST
        });
    }
}
