//! Many topics and many devices: which values meet in a sample.

use crate::engine::rig::*;

const ESTIMATE: &str = "topic = 't'\ntarget = 'y'\ninputs = ['a', 'b']";

/// Teaches `y = 2a + b`.
fn trained(model: &str) -> Rig {
    let (mut rig, mut random) = (Rig::new(model), Random::new(1));
    for _ in 0..300 {
        let (a, b) = (random.normal(), random.normal());
        rig.report("t", json!({"y": 2.0 * a + b, "a": a, "b": b}), SECOND);
    }
    rig
}

#[test]
fn an_estimate_is_silent_for_one_batch_and_never_sees_its_own_label() {
    assert_eq!(trained(ESTIMATE).predictions()[0].reading, 9);
    let answers = [
        json!({"a": 1, "b": 1}),
        json!({"y": 3, "a": 1, "b": 1}),
        json!({"y": -4, "a": 1, "b": 1}),
    ]
    .map(|payload| trained(ESTIMATE).send("t", payload).remove(0));
    assert_eq!(answers.each_ref().map(value), [value(&answers[0]); 3]);
    assert_eq!(
        answers.map(|answer| (answer.learned, numeric(&answer).observed)),
        [(300, None), (301, Some(3.0)), (301, Some(-4.0))]
    );
}

#[test]
fn a_value_holds_when_left_out_and_a_bad_one_spoils_only_itself() {
    let mut rig = trained(
        "topic = 't'\ntarget = 'y'\nrange = [-50, 50]\ninputs = ['a', { field = 'b', missing = [-127] }]",
    );
    rig.send("t", json!({"a": 0, "b": 1}));
    assert!((value(&rig.send("t", json!({"a": 1}))[0]) - 3.0).abs() < 0.05);
    for bad in [json!(-127), json!(null), json!("3N7")] {
        let answer = rig.send("t", json!({"y": 9, "a": 1, "b": bad})).remove(0);
        let [lower, upper] = numeric(&answer).bounds.unwrap();
        assert!(
            (value(&answer) - 2.0).abs() < 0.3 && upper - lower > 2.0 && answer.learned == 300,
            "{answer:?}"
        );
    }
    let answer = rig.send("t", json!({"y": 99, "a": 1, "b": -1})).remove(0);
    assert!((value(&answer) - 1.0).abs() < 0.05);
    assert_eq!((answer.learned, numeric(&answer).observed), (300, None));
    assert_eq!(
        [Reason::Missing, Reason::Invalid, Reason::OutOfRange].map(|reason| rig.dropped(reason).0),
        [2, 1, 1]
    );
}

#[test]
fn a_misspelt_field_is_reported_with_those_that_the_topic_has() {
    for model in [
        "topic = 'z/+'\ntarget = 'temprature'\nhorizon = 1",
        "topic = 'z/+'\ntarget = 'humidity'\ninputs = ['temprature']",
    ] {
        let mut rig = Rig::new(model);
        rig.send("z/kitchen", json!({"temperature": 20, "humidity": 50}));
        assert_eq!(
            rig.dropped(Reason::NoField).1,
            "no field \"temprature\" on z/kitchen; it has temperature, humidity"
        );
    }
}

#[test]
fn a_text_input_is_learned_by_its_values() {
    let mut rig = Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['mode']");
    let mut random = Random::new(2);
    let modes = [("heat", 30.0), ("Cool", 10.0), ("eco", 18.0), ("off", 0.0)];
    for i in 0..1500 {
        let (mode, y) = modes[random.below(if i < 500 { 2 } else { 4 })];
        let y = y + 0.1 * random.normal();
        rig.report("t", json!({"y": y, "mode": mode}), SECOND);
    }
    for (mode, y) in modes {
        let answer = value(&rig.send("t", json!({"mode": mode.to_uppercase()}))[0]);
        assert!((answer - y).abs() < 0.5, "{mode}: {answer}");
    }
}

#[test]
fn wildcards_join_on_the_same_device_and_a_plain_topic_is_shared() {
    let mut rig =
        Rig::new("topic = 'room/+/y'\ninputs = [{ topic = 'room/+/a' }, { topic = 'outside' }]");
    let mut random = Random::new(3);
    let mut errors = Vec::new();
    for _ in 0..300 {
        let outside = random.normal();
        rig.report("outside", outside, SECOND);
        let rooms = [
            ("hall", 2.0, random.normal()),
            ("état", -3.0, random.normal()),
        ];
        for (room, _, a) in rooms {
            rig.report(&format!("room/{room}/a"), a, 2 * SECOND);
        }
        for (room, gain, a) in rooms {
            let topic = format!("angd/m/{room}/prediction");
            let mut published = rig.output.predictions.iter();
            let latest = published.rfind(|one| one.from.topic == topic);
            errors.extend(latest.map(|one| value(&one.prediction) - gain * a - outside));
            rig.report(&format!("room/{room}/y"), gain * a + outside, 2 * SECOND);
        }
    }
    assert_eq!(rig.keys(), ["état", "hall"]);
    assert!(rms(errors.split_off(400)) < 0.05);
}

#[test]
fn an_instance_key_can_come_from_the_payload() {
    let mut rig = Rig::new("topic = 'rtl_433'\ntarget = 'temp'\ninstance = 'id'\nhorizon = 1");
    for (id, temp) in [(json!(17), 5), (json!("a/#"), 25), (json!(17), 6)] {
        rig.send("rtl_433", json!({"id": id, "temp": temp}));
    }
    let published = rig.output.predictions.iter();
    let seen = published.map(|one| (&*one.from.topic, one.prediction.reading));
    assert_eq!(
        seen.collect::<Vec<_>>(),
        [
            ("angd/m/17/prediction", 1),
            ("angd/m/a%2f%23/prediction", 1),
            ("angd/m/17/prediction", 2)
        ]
    );
}

#[test]
fn neither_a_bridge_nor_its_own_output_makes_an_instance() {
    let mut rig = Rig::new("topic = '#'\ntarget = 'value'\nhorizon = 1");
    rig.send("zigbee2mqtt/bridge", json!({"state": "online"}));
    rig.send("hall", json!({"value": 1}));
    let own = &rig.output.predictions[0];
    let topic = own.from.topic.clone();
    let json = String::from_utf8(own.json.to_vec()).unwrap();
    assert!(rig.send(&topic, json).is_empty());
    rig.send("lamp", json!({"state": "ON"}));
    assert_eq!(rig.keys(), ["hall"]);
    assert_eq!(rig.dropped(Reason::NoField).0, 1);
}

#[test]
fn a_retained_message_fills_an_input_but_is_never_learned() {
    let mut rig = Rig::new(
        "topic = 'z/+'\ntarget = 'y'\nhorizon = 1\ninputs = [{ topic = 'weather', field = 'temp' }]",
    );
    rig.message("weather", json!({"temp": 4}), true);
    rig.report("z/hall", json!({"y": 1}), SECOND);
    rig.report("z/hall", json!({"y": 2}), SECOND);
    for y in [2, 2, 7] {
        assert!(rig.message("z/hall", json!({"y": y}), true).is_empty());
    }
    let status = rig.status();
    assert_eq!((status.readings, status.learned), (2, 1));
    assert!(status.waiting_for.is_empty());
}

#[test]
fn an_instance_says_what_it_waits_for() {
    let mut rig =
        Rig::new("topic = 't'\ntarget = 'y'\ninputs = ['a', { topic = 'u', field = 'b' }]");
    rig.send("t", json!({"y": 1, "a": 1}));
    assert_eq!(rig.status().state, InstanceState::Waiting);
    assert_eq!(rig.status().waiting_for, ["b on u"]);
    rig.send("u", json!({"b": 1}));
    assert_eq!(rig.status().state, InstanceState::WarmingUp);
}

/// What a soft sensor answers to fixed inputs, after a lab has sent each hour's label `late`.
fn viscosity(setting: &str, late: usize) -> [f64; 3] {
    let mut rig = Rig::new(&format!(
        "topic = 'lab'\ntarget = 'value'\n{setting}\ninputs = [{{ topic = 'plc/TI101' }}, {{ topic = 'plc/FI102' }}]"
    ));
    let (mut random, mut labels) = (Random::new(4), Vec::new());
    for scan in 0..1200 + 12 {
        let (temperature, flow) = (random.normal(), random.normal());
        rig.report("plc/TI101", temperature, SECOND / 100);
        rig.report("plc/FI102", flow, SECOND);
        labels
            .push(json!({"value": 9.0 - 2.0 * temperature + flow, "sampled": timestamp(rig.now)}));
        if (late..late + 1200).contains(&scan) && (scan - late).is_multiple_of(6) {
            rig.send("lab", &labels[scan - late]);
        }
        rig.wait(10 * MINUTE - SECOND - SECOND / 100);
    }
    assert_eq!(rig.status().learned, 200);
    [(0, 0), (1, 0), (0, 1)].map(|(temperature, flow)| {
        rig.send("plc/TI101", temperature);
        let answers = rig.report("plc/FI102", flow, 10 * MINUTE);
        assert_eq!(answers.len(), 1);
        value(&answers[0])
    })
}

#[test]
fn labels_two_hours_late_train_the_same_model_as_prompt_ones() {
    let prompt = viscosity("", 0);
    assert!(
        rms(prompt.iter().zip([9.0, 7.0, 10.0]).map(|(a, b)| a - b)) < 0.05,
        "{prompt:?}"
    );
    assert_eq!(viscosity("time = 'sampled'", 12), prompt);
    assert_eq!(viscosity("delay = '2h'", 12), prompt);
}

#[test]
fn a_soft_sensor_publishes_at_most_once_a_step() {
    let mut rig = Rig::new("topic = 'y'\ninputs = [{ topic = 'a' }]");
    let mut random = Random::new(5);
    for _ in 0..1000 {
        let a = random.normal();
        rig.report("a", a, SECOND / 20);
        rig.report("y", a, SECOND / 20);
    }
    let times: Vec<Micros> = rig.predictions().iter().map(|made| made.issued).collect();
    assert!(
        (98..=100).contains(&times.len())
            && times.windows(2).all(|pair| pair[1] - pair[0] >= SECOND),
        "{times:?}"
    );
}
