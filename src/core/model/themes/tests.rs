use std::collections::BTreeSet;

use angd_math::random::Random;

use super::*;
use crate::config::Learning;
use crate::model::ANOMALY_THRESHOLD;
use crate::stored::{decode, encode};
use crate::time::SECOND;

fn learning(seed: u64) -> Learning {
    Learning {
        batch: 32,
        seed,
        ..Learning::default()
    }
}

/// An id that no rule can tell from a word.
fn letters(random: &mut Random) -> String {
    (0..10)
        .map(|_| char::from(b'g' + random.below(20) as u8))
        .collect()
}

/// A line of an ordinary log, with kinds as rare as one in 500 and a user name that never repeats.
fn log_line(random: &mut Random) -> String {
    let n = random.below(100_000);
    match random.below(500) {
        0 => format!("INFO nightly backup finished in {n} s"),
        1..10 => format!("WARN battery low on sensor{n}"),
        10..60 => format!(
            "INFO user {} logged in from 10.0.0.{}",
            letters(random),
            n % 256
        ),
        60..200 => format!("INFO valve {} by schedule", ["opened", "closed"][n % 2]),
        _ => format!("INFO pump{n} pressure is {n} kPa"),
    }
}

fn after_ordinary_traffic(count: usize, lines: usize, random: &mut Random) -> Themes {
    let mut model = Themes::new(count, &learning(0));
    for _ in 0..lines {
        model.observe(&log_line(random), 0);
    }
    model
}

/// Each theme has 20 words of its own, a fifth of every document is words that all share, and a
/// fifth of the rest comes from a second theme.
#[test]
fn planted_themes_are_recovered() {
    const PLANTED: usize = 5;
    let letter = |index: usize| char::from(b'g' + index as u8);
    let word = |theme, index| String::from_iter([letter(theme), letter(index)]);
    for seed in 0..5 {
        let mut random = Random::new(100 + seed);
        let mut model = Themes::new(PLANTED, &learning(seed));
        for _ in 0..5_000 {
            let (first, second) = (random.below(PLANTED), random.below(PLANTED));
            let text = [(); 12].map(|()| match random.below(25) {
                0..5 => word(PLANTED, random.below(20)),
                5..9 => word(second, random.below(20)),
                _ => word(first, random.below(20)),
            });
            model.observe(&text.join(" "), 0);
        }
        let sources = |words: &Vec<String>| words.iter().map(|w| w.as_bytes()[0] - b'g').collect();
        let mut found: Vec<BTreeSet<u8>> = model.summary().words.iter().map(sources).collect();
        found.sort();
        let planted: Vec<_> = (0..PLANTED as u8)
            .map(|theme| BTreeSet::from([theme]))
            .collect();
        assert_eq!(found, planted, "seed {seed}");
    }
}

#[test]
fn ordinary_traffic_raises_no_alarm_and_a_new_kind_does() {
    let mut random = Random::new(1);
    let mut model = after_ordinary_traffic(10, 3_000, &mut random);
    let mut score = |text: &str| model.observe(text, 0).1.unwrap();
    let ordinary = (0..50_000).map(|_| score(&log_line(&mut random)));
    let alarms = ordinary.filter(|&score| score >= ANOMALY_THRESHOLD).count();
    assert!(alarms <= 5, "{alarms}");
    assert!(score("INFO pump3 pressure is 7 kPa") < 0.5);
    for new in [
        "Kernel panic",
        "INFO firmware checksum is wrong, rolling back",
        "Ошибка",
        "42",
    ] {
        assert!(score(new) >= ANOMALY_THRESHOLD, "{new}");
    }
}

#[test]
fn there_is_no_score_until_there_is_something_to_compare_with() {
    let mut model = Themes::new(3, &learning(0));
    assert_eq!(model.observe("Door open", 0).1, None);
    let waited = (0..200).take_while(|_| model.observe("door open", 0).1.is_none());
    assert_eq!(waited.count(), 99);
    assert!(model.observe("smoke detected", 0).1.unwrap() >= ANOMALY_THRESHOLD);
}

#[test]
fn a_word_is_published_once_twenty_messages_have_had_it() {
    let mut unbatched = learning(0);
    unbatched.batch = 1;
    let mut model = Themes::new(3, &unbatched);
    for _ in 0..20 {
        assert!(model.observe("door door open", 0).0.words.is_empty());
    }
    assert_eq!(model.observe("door door open", 0).0.words, ["door", "open"]);
}

#[test]
fn a_new_kind_of_message_earns_a_theme_however_late_even_with_none_free() {
    const NEW: &str = "compressor bearing vibration excessive";
    let mut random = Random::new(2);
    let mut model = after_ordinary_traffic(4, 100_000, &mut random);
    for _ in 0..2_000 {
        model.observe(NEW, 0);
        for _ in 0..3 {
            model.observe(&log_line(&mut random), 0);
        }
    }
    let (themes, anomaly) = model.observe(NEW, 0);
    assert!(themes.weights[themes.theme] > 0.9 && anomaly.unwrap() < 0.5);
    assert_eq!(
        BTreeSet::from_iter(&themes.words[..4]),
        BTreeSet::from_iter(&words(NEW))
    );
}

#[test]
fn a_flood_of_ids_neither_grows_the_state_nor_pushes_out_real_words() {
    let mut random = Random::new(3);
    let mut model = after_ordinary_traffic(10, 3_000, &mut random);
    for _ in 0..3 * tuning::CAPACITY {
        model.observe(&format!("request {} served", letters(&mut random)), 0);
        assert!(model.lambda().count() <= tuning::CAPACITY);
    }
    assert!(encode(&model).len() < Themes::full_bytes(10));
    assert!(model.lambda().any(|(word, _)| word == "nightly"));
    let mut top = model.observe("request abc served", 0).0.words;
    top.sort();
    assert_eq!(top, ["request", "served"]);
}

#[test]
fn a_restored_model_goes_on_as_if_it_had_never_stopped() {
    let mut random = Random::new(4);
    let mut unbroken = Themes::new(10, &learning(0));
    let mut restored = unbroken.clone();
    for line in 0..6_000 {
        if line % 333 == 0 {
            restored = decode(&encode(&restored)).unwrap();
            assert!(restored.fits(10, &learning(0)));
        }
        let text = format!("{} {}", log_line(&mut random), letters(&mut random));
        let answer = unbroken.observe(&text, line * SECOND);
        assert!((answer.0.weights.iter().sum::<f64>() - 1.0).abs() < 1e-9);
        assert_eq!(restored.observe(&text, line * SECOND), answer);
    }
    assert_eq!(encode(&restored), encode(&unbroken));
    assert_eq!(restored.batches(), 6_000 / 32);
    assert!(!restored.fits(9, &learning(0)) && !restored.fits(10, &Learning::default()));
}
