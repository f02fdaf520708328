//! Births, aliases and deaths. The payloads are encoded by hand, from the specification.

use crate::engine::rig::*;

const OVEN: &str = "topic = 'spBv1.0/g/DDATA/+/+'\ntarget = 'Oven/Temp'\nhorizon = 1";

fn varint(number: u64) -> Vec<u8> {
    if number < 128 {
        vec![number as u8]
    } else {
        [vec![number as u8 | 128], varint(number >> 7)].concat()
    }
}

fn whole(tag: u64, number: u64) -> Vec<u8> {
    [varint(tag << 3), varint(number)].concat()
}

fn bytes(tag: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [
        &varint(tag << 3 | 2)[..],
        &varint(bytes.as_ref().len() as u64),
        bytes.as_ref(),
    ]
    .concat()
}

/// Sends metrics, each as its fields, and returns what was observed.
fn send(rig: &mut Rig, topic: &str, metrics: &[&[Vec<u8>]]) -> Vec<f64> {
    rig.wait(SECOND);
    let metrics = metrics.iter().flat_map(|fields| bytes(2, fields.concat()));
    let payload = whole(1, rig.now as u64 / 1000)
        .into_iter()
        .chain(metrics)
        .collect();
    let made = rig.send_bytes(&format!("spBv1.0/g/{topic}"), payload);
    made.iter()
        .filter_map(|made| numeric(made).observed)
        .collect()
}

fn session(rig: &mut Rig, topic: &str, number: u64) {
    send(
        rig,
        topic,
        &[&[bytes(1, "bdSeq"), whole(4, 4), whole(11, number)]],
    );
}

fn birth(rig: &mut Rig, alias: u64) -> Vec<f64> {
    let oven = [
        bytes(1, "Oven/Temp"),
        whole(2, alias),
        whole(4, 2),
        whole(10, 20),
    ];
    send(
        rig,
        "DBIRTH/n/d",
        &[
            &oven,
            &[
                bytes(1, "Fan"),
                whole(2, 1 - alias),
                whole(4, 2),
                whole(10, 9),
            ],
        ],
    )
}

fn data(rig: &mut Rig, alias: u64, value: u64) -> Vec<f64> {
    send(rig, "DDATA/n/d", &[&[whole(2, alias), whole(10, value)]])
}

#[test]
fn every_scalar_type_is_read_with_its_sign() {
    let float = [&[12 << 3 | 5][..], &21.3_f32.to_le_bytes()].concat();
    let double = [&[13 << 3 | 1][..], &(-0.1_f64).to_le_bytes()].concat();
    for (datatype, field, value) in [
        (1, whole(10, 0xfb), -5.0),
        (2, whole(10, 0xfffb), -5.0),
        (2, whole(10, 0xffff_fffb), -5.0),
        (3, whole(10, 0xffff_fffb), -5.0),
        (4, whole(11, u64::MAX), -1.0),
        (5, whole(10, 0xfb), 251.0),
        (6, whole(10, 0xfffb), 65531.0),
        (7, whole(10, 0xffff_fffb), 4_294_967_291.0),
        (7, whole(11, 0xffff_fffb), 4_294_967_291.0),
        (8, whole(11, 1 << 63), 2_f64.powi(63)),
        (9, float, 21.3),
        (10, double, -0.1),
        (11, whole(14, 1), 1.0),
        (12, bytes(15, "4.5"), 4.5),
        (13, whole(11, 1_772_360_100_000), 1_772_360_100_000.0),
    ] {
        let metric = [bytes(1, "Oven/Temp"), whole(4, datatype), field];
        assert_eq!(
            send(&mut Rig::new(OVEN), "DDATA/n/d", &[&metric]),
            [value],
            "type {datatype}"
        );
    }
}

#[test]
fn aliases_follow_each_birth_and_survive_a_checkpoint() {
    let mut rig = Rig::new(&format!("{OVEN}\nrebirth = true"));
    assert!(data(&mut rig, 0, 21).is_empty() && rig.dropped(Reason::NoBirth).0 == 1);
    assert!(
        rig.output
            .notices
            .iter()
            .any(|notice| notice.kind == NoticeKind::WantsBirth("spBv1.0/g/NCMD/n".into()))
    );
    assert_eq!(
        [
            birth(&mut rig, 0),
            data(&mut rig, 0, 21),
            data(&mut rig, 1, 8)
        ]
        .concat(),
        [20.0, 21.0]
    );
    assert_eq!(rig.dropped(Reason::NoBirth).0, 0);
    birth(&mut rig, 1);

    let mut again = Engine::new(rig.engine.settings().clone(), 1);
    for id in rig.engine.changed() {
        again.restore(&rig.engine.checkpoint(&id).unwrap()).unwrap();
    }
    rig.engine = again;
    assert_eq!(
        [data(&mut rig, 0, 8), data(&mut rig, 1, 22)].concat(),
        [22.0]
    );
    assert_eq!(rig.keys(), ["n/d"]);
}

#[test]
fn a_death_is_stale_at_once_unless_it_is_of_an_earlier_session() {
    for (death, number, state) in [
        ("DDEATH/n/d", 0, State::Stale),
        ("NDEATH/n", 5, State::Stale),
        ("NDEATH/n", 6, State::Stale),
        ("NDEATH/n", 255, State::WarmingUp),
        ("NDEATH/n", 4, State::WarmingUp),
        ("NDEATH/m", 5, State::WarmingUp),
    ] {
        let mut rig = Rig::new(OVEN);
        session(&mut rig, "NBIRTH/n", 5);
        birth(&mut rig, 0);
        rig.wait(2 * DAY);
        session(&mut rig, death, number);
        assert_eq!(rig.status().state, state, "{death} {number}");
        assert_eq!(data(&mut rig, 0, 21).is_empty(), state == State::Stale);
    }
}

#[test]
fn a_death_raises_a_watchs_alarm_at_once() {
    let mut rig = Rig::new("topic = 'spBv1.0/g/DDATA/n/d'\nwatch = ['Oven/Temp']");
    birth(&mut rig, 0);
    (0..20).for_each(|turn| _ = data(&mut rig, 0, 20 + turn % 3));
    rig.wait(DAY);
    assert!(rig.output.alarms.is_empty());
    session(&mut rig, "NDEATH/n", 0);
    rig.wait(SECOND);
    assert_eq!(rig.output.alarms[0].alarm.reason.name(), "silent");
}

#[test]
fn a_null_and_a_bad_quality_are_missing_and_history_does_not_set_the_clock_back() {
    let mut rig = Rig::new(OVEN);
    birth(&mut rig, 0);
    let quality = |code| {
        bytes(
            9,
            [
                bytes(1, "Quality"),
                bytes(2, [whole(1, 3), whole(3, code)].concat()),
            ]
            .concat(),
        )
    };
    for (field, count) in [
        (whole(7, 1), 0),
        (quality(0), 0),
        (quality(500), 0),
        (quality(192), 1),
    ] {
        assert_eq!(
            send(
                &mut rig,
                "DDATA/n/d",
                &[&[whole(2, 0), whole(10, 21), field]]
            )
            .len(),
            count
        );
    }
    for second in 0..100 {
        let time = whole(3, (START - 2 * DAY + second * SECOND) as u64 / 1000);
        assert!(
            send(
                &mut rig,
                "DDATA/n/d",
                &[&[whole(2, 0), time, whole(5, 1), whole(10, 3)]]
            )
            .is_empty()
        );
    }
    assert_eq!((data(&mut rig, 0, 22), rig.news()), (vec![22.0], vec![]));
}

#[test]
fn a_metric_that_an_edit_adds_needs_another_birth() {
    let mut rig = Rig::new(OVEN);
    birth(&mut rig, 0);
    rig.edit(&format!("{OVEN}\ninputs = ['Fan']"));
    assert_eq!(
        (data(&mut rig, 0, 21), rig.dropped(Reason::NoBirth).0),
        (vec![21.0], 1)
    );
}
