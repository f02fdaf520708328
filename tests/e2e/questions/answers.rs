//! What each kind of model answers, on a simulated clock.

use angd_core::engine::rig::*;
use angd_core::model::{Direction, Explained, Refusal};
use serde_json::Value;

const ESTIMATE: &str =
    "topic = 't'\ntarget = 'y'\ninputs = ['a', 'b', 'mode', { field = 'wind', angle = true }]";
const SOFT: &str = "topic = 't'\ntarget = 'y'\ninputs = [{ topic = 'x', field = 'a', lag = '2h' }, { topic = 'x', field = 'b' }]";
const BY_READINGS: &str = "topic = 't'\ntarget = 'y'\nhorizon = 1\ninputs = ['a', 'mode']";
const BY_CLOCK: &str =
    "topic = 't'\ntarget = 'y'\nhorizon = '1h'\nstep = '1h'\ninputs = ['a', 'mode']\naway = 'gone'";
const CURVE: &str = "topic = 't'\ntarget = 'y'\nunit = 'kW'\nhorizon = '48h'\nstep = '1h'\ncurve = true\nholidays = 'DE'\n\
    threshold = { above = 30 }\naway = { topic = 'plan', field = 'gone', time = 't', ahead = true }\n\
    inputs = ['b', { topic = 'plan', field = 'a', time = 't', ahead = true }, { topic = 'plan', field = 'timer', time = 't', ahead = true }]";

/// A plant whose output is 20 + 3a - 2b, with 4 more in one mode. `a` acts `late` hours after it is sent.
struct Plant {
    a: Vec<f64>,
    b: Vec<f64>,
    late: usize,
    random: Random,
    hour: usize,
}

impl Plant {
    fn new(seed: u64, late: usize) -> Self {
        let mut random = Random::new(seed);
        let [a, b] = [(); 2].map(|()| wander(&mut random, 2000, 4.0));
        Self {
            a,
            b,
            late,
            random,
            hour: 0,
        }
    }

    fn run(&mut self, rig: &mut Rig, hours: usize) {
        let is_gone = |hour: usize| (300..350).contains(&hour);
        for hour in self.hour..self.hour + hours {
            if hour % 12 == 0 {
                let coming = || hour..hour + 72;
                let plan = json!({
                    "t": Vec::from_iter(coming().map(|hour| (START + hour as Micros * HOUR) / SECOND)),
                    "a": self.a[coming()],
                    "timer": Vec::from_iter(coming().map(|hour| u8::from(hour % 24 == 7))),
                    "gone": Vec::from_iter(coming().map(is_gone)),
                });
                rig.send("plan", plan);
            }
            let (a, b, is_boost) = (self.a[hour], self.b[hour], hour / 50 % 2 == 1);
            let y = 20.0 + 3.0 * self.a[hour.saturating_sub(self.late)] - 2.0 * b
                + 4.0 * f64::from(is_boost);
            let (mode, wind) = (
                if is_boost { "boost" } else { "eco" },
                360.0 * self.random.uniform(),
            );
            let y = y + 0.1 * self.random.normal();
            rig.send("x", json!({ "a": a, "b": b }));
            let reading = json!({ "y": y, "a": a, "b": b, "mode": mode, "wind": wind, "gone": is_gone(hour) });
            rig.send("t", reading);
            rig.wait(HOUR);
        }
        self.hour += hours;
    }
}

fn trained(model: &str, late: usize, hours: usize) -> Rig {
    let mut rig = Rig::new(model);
    Plant::new(1, late).run(&mut rig, hours);
    rig
}

fn attempt(rig: &Rig, inputs: Value) -> Result<Explained, Refusal> {
    let question = json!({ "inputs": inputs }).to_string();
    rig.engine.what_if("m", "", &question, rig.now).unwrap()
}

fn ask(rig: &Rig, inputs: Value) -> Value {
    serde_json::from_str(&attempt(rig, inputs).unwrap().to_json()).unwrap()
}

fn number(json: &Value) -> f64 {
    json.as_f64()
        .unwrap_or_else(|| panic!("{json} is no number"))
}

#[track_caller]
pub fn assert_adds_up(answer: &Value) {
    let totals = answer["totals"]
        .as_object()
        .into_iter()
        .flat_map(|days| days.values());
    for figure in totals.chain([answer]) {
        let (why, value) = (figure["why"].as_object().unwrap(), number(&figure["value"]));
        let sum: f64 = why.values().map(number).sum();
        assert!(
            (sum - value).abs() <= 1e-9 * (1.0 + value.abs()),
            "{figure}"
        );
        assert_eq!(why.keys().next().unwrap(), "usual");
    }
}

#[test]
fn the_parts_add_up_and_no_question_changes_a_later_prediction() {
    for (seed, model) in (0..).zip([ESTIMATE, SOFT, BY_READINGS, BY_CLOCK, CURVE].repeat(2)) {
        let [mut asked, mut left_alone] = [(); 2].map(|()| Rig::new(model));
        let (mut plant, mut random, mut answers) = (Plant::new(seed, 0), Random::new(!seed), 0);
        while plant.hour < 380 {
            plant.run(&mut asked, 1 + (12.0 * random.uniform()) as usize);
            let reasons = asked.engine.reasons("m", "").unwrap();
            let mut inputs = json!({});
            for input in &reasons.inputs {
                let value = random.normal() * (4.0 * random.normal()).exp();
                let value = match (input.name.as_str(), input.words.last()) {
                    ("away", _) => json!(value > 0.0),
                    (_, Some(word)) => json!(word),
                    _ => json!(value),
                };
                let [from, to] = [2, 30].map(|hours| timestamp(asked.now + hours * HOUR));
                match random.uniform() {
                    ..0.3 => {}
                    ..0.7 if input.ahead => {
                        inputs[&input.name] = json!([[from, value], [to, value]])
                    }
                    _ => inputs[&input.name] = value,
                }
            }
            let answer = match attempt(&asked, inputs) {
                Err(Refusal::TooEarly(_)) => None,
                answer => Some(answer.unwrap()),
            };
            for answer in answer.iter().chain(&reasons.answer) {
                assert_adds_up(&serde_json::to_value(answer).unwrap());
                answers += 1;
            }
        }
        Plant::new(seed, 0).run(&mut left_alone, plant.hour);
        let published =
            |rig: &Rig| Vec::from_iter(rig.output.predictions.iter().map(|one| one.json.clone()));
        assert!(
            answers > 60 && published(&asked).len() > 300,
            "{answers} answers for {model}"
        );
        assert!(published(&asked) == published(&left_alone), "{model}");
        let state = |rig: &mut Rig| {
            let ids = rig.engine.changed().into_iter();
            Vec::from_iter(ids.map(|id| rig.engine.checkpoint(&id).unwrap().body))
        };
        assert!(state(&mut asked) == state(&mut left_alone), "{model}");
    }
}

#[test]
fn an_estimate_has_each_inputs_part_and_says_when_it_extrapolates() {
    let rig = trained(ESTIMATE, 0, 900);
    let answer = ask(
        &rig,
        json!({ "a": 1, "b": "-1", "mode": "Boost", "wind": 90 }),
    );
    for (figure, right, slack) in [
        (&answer["value"], 29.0, 0.3),
        (&answer["why"]["a"], 3.0, 0.8),
        (&answer["why"]["b"], 2.0, 0.6),
        (&answer["why"]["mode"], 2.0, 0.4),
        (&answer["why"]["wind"], 0.0, 0.2),
        (&answer["why"]["lately"], 0.0, 0.3),
    ] {
        assert!((number(figure) - right).abs() < slack, "{answer}");
    }
    assert!(
        answer["extrapolating"] == false && answer["warnings"] == json!([]),
        "{answer}"
    );
    assert_eq!(ask(&rig, json!({ "a": 30 }))["extrapolating"], true);
}

#[test]
fn a_forecast_follows_an_input_of_which_only_the_present_is_known() {
    for model in [BY_READINGS, BY_CLOCK] {
        let rig = trained(model, 1, 1200);
        let [low, high] = [-1, 1].map(|a| ask(&rig, json!({ "a": a })));
        for figure in ["/value", "/why/a"] {
            let [low, high] = [&low, &high].map(|answer| number(answer.pointer(figure).unwrap()));
            assert!(
                (3.0..8.0).contains(&(high - low)),
                "{figure}: {low} and {high} for {model}"
            );
        }
        assert_eq!(
            ask(&rig, json!({}))["value"],
            value(rig.predictions().last().unwrap())
        );
        assert!(
            high["extrapolating"] == false
                && ask(&rig, json!({ "a": 30 }))["extrapolating"] == true
        );
    }
}

#[test]
fn a_curve_under_a_plan_is_the_one_that_sending_the_plan_brings() {
    // Until the Thursday before Easter.
    let mut rig = trained(CURVE, 0, 31 * 24 + 6);
    rig.now -= HOUR;
    let standing = ask(&rig, json!({}));
    assert!(
        standing["totals"]["tomorrow"]["why"]["calendar"].is_number(),
        "{standing}"
    );
    assert!(standing["text"].as_str().unwrap().starts_with("Tomorrow "));
    let [low, high] = [-1, 1].map(|a| ask(&rig, json!({ "a": a }))["totals"]["tomorrow"].clone());
    for figure in ["/value", "/why/a"] {
        let [low, high] = [&low, &high].map(|total| number(total.pointer(figure).unwrap()));
        assert!(
            (0.7..1.2).contains(&((high - low) / (24.0 * 6.0))),
            "{figure}: {low} and {high}"
        );
    }
    assert!(ask(&rig, json!({ "away": true }))["why"]["away"].is_number());

    let times = Vec::from_iter((5..30).map(|hours| (rig.now + hours * HOUR) / SECOND));
    let answer = ask(&rig, json!({ "a": [[times[0], 1.5], [times[24], 1.5]] }));
    let revised = rig.send("plan", json!({ "t": times, "a": vec![1.5; 25] }));
    let revised = serde_json::to_value(&revised[0]).unwrap();
    assert!(answer["curve"] == revised["curve"] && answer["curve"] != standing["curve"]);
    assert_eq!(answer["crossing"], revised["crossing"]);
}

#[test]
fn it_cannot_tell_what_an_input_does_that_never_varied_on_its_own() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['a', 'twin', 'fixed', 'b']");
    let mut random = Random::new(1);
    for _ in 0..500 {
        let [a, b] = [(); 2].map(|()| random.normal());
        let reading = json!({ "y": a - b, "a": a, "twin": 2.0 * a + 1.0, "fixed": 7, "b": b });
        rig.report("t", reading, SECOND);
    }
    let answer = ask(&rig, json!({ "twin": 1, "fixed": 7.5, "b": 1 }));
    assert_eq!(answer["cannot_tell"], json!(["twin", "fixed"]));
    assert!(
        answer["warnings"][0]
            .as_str()
            .unwrap()
            .contains("cannot tell what \"twin\" does")
    );

    // A timer moves with the time of day, also across a change of the clocks.
    let mut rig = Rig::new(&format!("{CURVE}\ntimezone = 'Europe/London'"));
    for hour in 0..40 * 24 {
        let is_on = |hour: Micros| (hour + Micros::from(hour > 27 * 24)) % 24 / 6 == 1;
        let (time, a) = (rig.now / SECOND, random.normal());
        rig.send(
            "plan",
            json!({ "t": [time], "a": [a], "timer": [u8::from(is_on(hour))], "gone": [0] }),
        );
        rig.report(
            "t",
            json!({ "y": a + f64::from(is_on(hour)), "b": random.normal() }),
            HOUR,
        );
    }
    assert_eq!(
        ask(&rig, json!({ "a": 1, "timer": 1, "b": 1 }))["cannot_tell"],
        json!(["timer"])
    );
}

#[test]
fn a_model_shows_how_its_target_follows_each_input() {
    let responses = |model| {
        trained(model, 0, 900)
            .engine
            .reasons("m", "")
            .unwrap()
            .responses
    };
    let [a, b, mode, wind] = &responses(ESTIMATE)[..] else {
        panic!("one for each input");
    };
    let directions = [a, b, mode, wind].map(|one| one.direction);
    assert_eq!(
        directions,
        [
            Direction::Rises,
            Direction::Falls,
            Direction::Both,
            Direction::None
        ]
    );
    assert!(
        (a.slope.unwrap() - 3.0).abs() < 0.2 && (b.slope.unwrap() + 2.0).abs() < 0.2,
        "{a:?} {b:?}"
    );
    assert!(
        a.points.len() == 9 && (mode.points[1].1 - mode.points[0].1 - 4.0).abs() < 0.3,
        "{mode:?}"
    );

    let curve = responses(CURVE);
    let of = |name| curve.iter().find(|one| one.input == name).unwrap();
    assert!((of("a").slope.unwrap() - 3.0).abs() < 0.7, "{curve:?}");
    assert_eq!(of("timer").direction, Direction::Unknown);
}

#[test]
fn a_wrong_question_is_told_what_is_wrong() {
    let [estimate, curve] = [ESTIMATE, CURVE].map(|model| trained(model, 0, 120));
    let watch = trained("topic = 't'\nwatch = ['y']", 0, 1);
    let many = vec![json!([1_800_000_000, 1]); 4097];
    for (rig, inputs, why) in [
        (
            &estimate,
            json!({ "c": 1 }),
            "no input \"c\"; it has a, b, mode, wind",
        ),
        (&estimate, json!({ "a": "warm" }), "\"a\" must be a number"),
        (&estimate, json!({ "a": null }), "\"a\" must be a number"),
        (&estimate, json!({ "a": 1e300 }), "too large"),
        (&estimate, json!({ "a": [[0, 1]] }), "not known ahead"),
        (
            &estimate,
            json!({ "mode": "off" }),
            "cannot tell what that does; it has been eco, boost",
        ),
        (&estimate, json!([1]), "a question is JSON such as"),
        (&curve, json!({ "a": [1, 2] }), "a list of [time, value]"),
        (
            &curve,
            json!({ "a": [["soon", 2]] }),
            "\"soon\" is not a time",
        ),
        (
            &curve,
            json!({ "a": [["2020-01-01 10:00", 2]] }),
            "cover no step",
        ),
        (&curve, json!({ "a": many }), "1 to 4096 points"),
        (
            &curve,
            json!({ "a": "1".repeat(200_000) }),
            "at most 128 KiB",
        ),
        (&curve, json!({ "away": 3 }), "true or false"),
        (&watch, json!({}), "only watches"),
    ] {
        let refusal = attempt(rig, inputs).unwrap_err();
        assert!(
            matches!(&refusal, Refusal::Wrong(text) if text.contains(why)),
            "{refusal}"
        );
    }
    for model in [ESTIMATE, BY_READINGS, CURVE] {
        assert!(matches!(
            attempt(&trained(model, 0, 1), json!({})),
            Err(Refusal::TooEarly(_))
        ));
    }
}

#[test]
fn inputs_of_one_name_are_told_apart_and_a_classifier_answers_with_a_class() {
    let mut rig = Rig::new(
        "topic = 't'\ntarget = 'y'\nclasses = ['low', 'high']\ninputs = ['a', { topic = 'x', field = 'a' }, 'usual']",
    );
    let mut random = Random::new(1);
    for _ in 0..400 {
        let a = random.normal();
        rig.send("x", json!({ "a": random.normal() }));
        let y = if a > 0.0 { "high" } else { "low" };
        rig.report(
            "t",
            json!({ "y": y, "a": a, "usual": random.normal() }),
            SECOND,
        );
    }
    let [low, high] = [-2, 2].map(|a| ask(&rig, json!({ "t/a": a, "x/a": 0, "t/usual": 0 })));
    assert!(
        low["value"] == "low" && high["value"] == "high" && high["why"].is_null(),
        "{high}"
    );
}
