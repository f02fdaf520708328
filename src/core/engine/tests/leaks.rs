//! A text model shows no secret, and no word that few messages have had.

use crate::engine::rig::*;

const MODEL: &str = "topic = 't'\ntext = ''\nthemes = 4";

/// All that the predictions, the status, the page and the API are made of.
fn shown(rig: &Rig) -> String {
    let (engine, now) = (&rig.engine, rig.now);
    let state = json!([engine.models(now), engine.detail("m", "", now)]);
    format!("{state} {:?}", rig.predictions())
}

/// Checks that these words are shown, and neither the secret nor the rare name.
#[track_caller]
fn assert_shows(rig: &Rig, words: [&str; 2]) {
    let text = shown(rig);
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
    assert!(!text.contains("tulip"), "{text}");
    assert!(!text.contains("orchid"), "{text}");
}

/// A log with this line in every third message, and then a name that comes in three.
fn logged(line: &str) -> Rig {
    let mut rig = Rig::new(MODEL);
    for count in 0..300 {
        let line = ["pump started", "door opened", line][count % 3];
        rig.report("t", line, SECOND);
    }
    let rare = ["unknown person orchid refused"; 3];
    for line in rare.into_iter().chain([line; 40]) {
        rig.report("t", line, SECOND);
    }
    rig
}

#[test]
fn a_secret_is_never_shown_and_a_rare_word_not_until_it_is_common() {
    let mut rig = logged("login password=tulip");
    assert_shows(&rig, ["password", "… … … …"]);
    for _ in 0..20 {
        rig.report("t", "unknown person refused", SECOND);
    }
    assert!(shown(&rig).contains("unknown person … refused"));
}

#[test]
fn an_example_of_a_dropped_line_does_not_quote_it() {
    let mut rig = Rig::new("topic = 't'\ntext = 'line'\nthemes = 4\nformat = 'influx'");
    for payload in ["tulip", "log line=\"up\"", "tulip"] {
        rig.send("t", payload);
        assert!(!shown(&rig).contains("tulip"));
    }
    rig.assert_dropped(Reason::Malformed, "is not Influx");
}

#[test]
fn state_of_format_2_keeps_its_themes_and_loses_its_secrets() {
    // Under a misspelt name, the secret is learned and stored as format 2 did under any.
    let mut old = logged("login passwerd tulip");
    assert!(shown(&old).contains("tulip"));
    let mut rig = Rig::new(MODEL);
    for id in old.engine.states().collect::<Vec<_>>() {
        let mut checkpoint = old.engine.checkpoint(&id).unwrap();
        let mut body = checkpoint.body.to_vec();
        for at in 0..body.len() {
            if body[at..].starts_with(b"passwerd") {
                body[at + 5] = b'o';
            }
        }
        (checkpoint.format, checkpoint.body) = (2, body);
        rig.engine.restore(&checkpoint).unwrap();
    }
    (rig.now, rig.events) = (old.now, old.events.clone());
    assert_eq!(rig.status().pass, old.status().pass);
    for _ in 0..100 {
        assert_shows(&rig, ["pump", "password"]);
        assert_eq!(rig.report("t", "login password tulip", SECOND).len(), 1);
    }
}
