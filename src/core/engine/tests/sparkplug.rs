//! Births, aliases, deaths and gaps; templates and compression.

use crate::engine::edge_node::*;
use crate::engine::rig::*;

const OVEN: &str = "topic = 'spBv1.0/g/DDATA/+/+'\ntarget = 'Oven/Temp'\nhorizon = 1";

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
    let metric = [bytes(1, "bdSeq"), whole(4, 4), whole(11, number)];
    send(rig, topic, &[&metric]);
}

fn birth(rig: &mut Rig, alias: u64) -> Vec<f64> {
    let metric = |name, alias, value| {
        [
            bytes(1, name),
            whole(2, alias),
            whole(4, 2),
            whole(10, value),
        ]
    };
    let (oven, fan) = (metric("Oven/Temp", alias, 20), metric("Fan", 1 - alias, 9));
    send(rig, "DBIRTH/n/d", &[&oven, &fan])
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
        let observed = send(&mut Rig::new(OVEN), "DDATA/n/d", &[&metric]);
        assert_eq!(observed, [value], "type {datatype}");
    }
}

#[test]
fn aliases_follow_each_birth_and_survive_a_checkpoint() {
    let mut rig = Rig::new(&format!("{OVEN}\nrebirth = true"));
    assert!(data(&mut rig, 0, 21).is_empty() && rig.dropped(Reason::NoBirth).0 == 1);
    let request = NoticeKind::WantsBirth("spBv1.0/g/NCMD/n".into());
    assert!(rig.output.notices.iter().any(|one| one.kind == request));
    assert_eq!(birth(&mut rig, 0), [20.0]);
    assert_eq!(data(&mut rig, 0, 21), [21.0]);
    assert!(data(&mut rig, 1, 8).is_empty());
    assert_eq!(rig.dropped(Reason::NoBirth).0, 0);
    birth(&mut rig, 1);

    let mut again = Engine::new(rig.engine.settings().clone(), 1);
    for id in rig.engine.changed() {
        again.restore(&rig.engine.checkpoint(&id).unwrap()).unwrap();
    }
    rig.engine = again;
    assert!(data(&mut rig, 0, 8).is_empty());
    assert_eq!(data(&mut rig, 1, 22), [22.0]);
    assert_eq!(rig.keys(), ["n/d"]);
}

#[test]
fn a_death_is_stale_at_once_unless_it_is_of_an_earlier_session() {
    for (death, number, state) in [
        ("DDEATH/n/d", 0, InstanceState::Stale),
        ("NDEATH/n", 5, InstanceState::Stale),
        ("NDEATH/n", 6, InstanceState::Stale),
        ("NDEATH/n", 255, InstanceState::WarmingUp),
        ("NDEATH/n", 4, InstanceState::WarmingUp),
        ("NDEATH/m", 5, InstanceState::WarmingUp),
    ] {
        let mut rig = Rig::new(OVEN);
        session(&mut rig, "NBIRTH/n", 5);
        birth(&mut rig, 0);
        rig.wait(2 * DAY);
        session(&mut rig, death, number);
        assert_eq!(rig.status().state, state, "{death} {number}");
        let is_unread = data(&mut rig, 0, 21).is_empty();
        assert_eq!(is_unread, state == InstanceState::Stale);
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
        let value = bytes(2, [whole(1, 3), whole(3, code)].concat());
        bytes(9, [bytes(1, "Quality"), value].concat())
    };
    for (field, count) in [
        (whole(7, 1), 0),
        (quality(0), 0),
        (quality(500), 0),
        (quality(192), 1),
    ] {
        let metric = [whole(2, 0), whole(10, 21), field];
        assert_eq!(send(&mut rig, "DDATA/n/d", &[&metric]).len(), count);
    }
    for second in 0..100 {
        let time = whole(3, (START - 2 * DAY + second * SECOND) as u64 / 1000);
        let metric = [whole(2, 0), time, whole(5, 1), whole(10, 3)];
        assert!(send(&mut rig, "DDATA/n/d", &[&metric]).is_empty());
    }
    assert_eq!((data(&mut rig, 0, 22), rig.news()), (vec![22.0], vec![]));
}

#[test]
fn a_metric_that_an_edit_adds_needs_another_birth() {
    let mut rig = Rig::new(OVEN);
    birth(&mut rig, 0);
    rig.edit(&format!("{OVEN}\ninputs = ['Fan']"));
    assert_eq!(data(&mut rig, 0, 21), [21.0]);
    assert_eq!(rig.dropped(Reason::NoBirth).0, 1);
}

/// The temperature on the node `n`'s device `d`, and a node that has had its births and sent some data.
fn started(model: &str) -> (Rig, EdgeNode) {
    let (mut rig, mut node) = (Rig::new(model), EdgeNode::default());
    rig.outage(SECOND);
    node.births(&mut rig, &["d", "other"]);
    assert_eq!(node.temperature(&mut rig, "d", 21), [21.0]);
    (rig, node)
}

fn asked(rig: &Rig) -> usize {
    let notices = rig.output.notices.iter();
    notices
        .filter(|notice| matches!(notice.kind, NoticeKind::WantsBirth(_)))
        .count()
}

const PRESS: &str = "topic = 'spBv1.0/g/DDATA/n/d'\ntarget = 'Temp'\nhorizon = 1\nrebirth = true";

#[test]
fn aliases_are_not_read_after_a_birth_that_was_missed() {
    for (reconnects, whole_node) in [(true, true), (true, false), (false, true), (false, false)] {
        let (mut rig, mut node) = started(PRESS);
        (node.is_heard, node.is_swapped) = (false, true);
        if whole_node {
            node.births(&mut rig, &["d"]);
        } else {
            node.device_birth(&mut rig, "d");
        }
        node.is_heard = true;
        if reconnects {
            rig.outage(MINUTE);
        }
        for _ in 0..300 {
            assert!(node.both(&mut rig, "d", 22, 900).is_empty());
        }
        rig.assert_dropped(Reason::NoBirth, "may have been missed");
        assert!(asked(&rig) > 0);
        let named = [bytes(1, "Temp"), whole(10, 23)].concat();
        assert_eq!(node.send(&mut rig, "DDATA/n/d", &[named]), [23.0]);
        node.device_birth(&mut rig, "d");
        assert_eq!(node.both(&mut rig, "d", 24, 900), [24.0]);
        assert_eq!(rig.dropped(Reason::NoBirth).0, 0);
    }
}

#[test]
fn the_next_seq_proves_nothing_where_a_birth_or_a_lap_would_give_it_too() {
    let (mut rig, mut node) = (Rig::new(PRESS), EdgeNode::default());
    node.births(&mut rig, &["d"]);
    (node.is_heard, node.is_swapped) = (false, true);
    node.births(&mut rig, &["d"]);
    node.is_heard = true;
    rig.outage(SECOND);
    assert!(node.both(&mut rig, "d", 22, 900).is_empty());

    let (mut rig, mut node) = started(PRESS);
    for is_heard in [true, false] {
        node.is_heard = is_heard;
        (0..256).for_each(|_| _ = node.temperature(&mut rig, "d", 22));
    }
    node.is_heard = true;
    rig.outage(SECOND);
    assert!(node.temperature(&mut rig, "d", 22).is_empty());
}

#[test]
fn other_senders_repeats_the_wrap_and_a_reconnect_without_loss_are_no_gaps() {
    let (mut rig, mut node) = started(PRESS);
    for turn in 0..200 {
        node.temperature(&mut rig, "other", 5);
        node.send(&mut rig, "NDATA/n", &[]);
        assert_eq!(node.temperature(&mut rig, "d", 22), [22.0], "{turn}");
        if turn % 50 == 0 {
            rig.outage(SECOND);
        }
        let (topic, payload) = node.sent[node.sent.len() - 1 - turn % 7].clone();
        assert!(rig.send_bytes(&topic, payload).is_empty());
    }
    assert_eq!(rig.dropped(Reason::Gap).0, 0);
    assert_eq!(rig.dropped(Reason::NoBirth).0, 0);
    let filters = rig.engine.settings().filters();
    for (topic, _) in &node.sent {
        let is_subscribed = filters.iter().any(|one| one.captures(topic).is_some());
        assert!(is_subscribed, "{topic}");
    }
}

#[test]
fn aliases_hold_again_once_the_late_messages_have_come() {
    let (mut rig, mut node) = started(PRESS);
    node.is_heard = false;
    (0..2).for_each(|_| _ = node.temperature(&mut rig, "other", 5));
    let late = node.sent[node.sent.len() - 2..].to_vec();
    node.is_heard = true;
    for (topic, payload) in late.into_iter().rev() {
        assert!(node.temperature(&mut rig, "d", 22).is_empty());
        rig.send_bytes(&topic, payload);
    }
    assert_eq!(node.temperature(&mut rig, "d", 23), [23.0]);
    assert_eq!(rig.dropped(Reason::NoBirth).0, 0);
}

#[test]
fn a_value_that_may_have_changed_unheard_is_not_learned_from() {
    let input = "{ topic = 'spBv1.0/g/DDATA/n/d', field = 'Temp' }";
    let mut rig = Rig::new(&format!("topic = 'y'\ninputs = [{input}]"));
    let mut node = EdgeNode::default();
    let learns = |rig: &mut Rig| {
        let before = rig.status().learned;
        (0..3).for_each(|turn| _ = rig.report("y", turn, MINUTE));
        rig.status().learned > before
    };
    let named = |value| [[bytes(1, "Temp"), whole(10, value)].concat()];
    node.births(&mut rig, &["d"]);
    node.temperature(&mut rig, "d", 21);
    assert!(learns(&mut rig));

    rig.outage(HOUR);
    assert!(!learns(&mut rig), "after a reconnect");
    node.send(&mut rig, "NDATA/n", &[]);
    assert!(learns(&mut rig), "nothing was missed");

    node.seq += 1;
    node.send(&mut rig, "NDATA/n", &[]);
    assert!(!learns(&mut rig), "after a gap");
    rig.outage(HOUR);
    node.send(&mut rig, "NDATA/n", &[]);
    assert!(!learns(&mut rig), "the gap was before the reconnect");

    node.send(&mut rig, "DDATA/n/d", &named(22));
    assert!(learns(&mut rig), "it has come again");
    rig.outage(HOUR);
    node.send(&mut rig, "NDATA/n", &[]);
    assert!(learns(&mut rig), "nothing was missed since");

    node.seq += 1;
    rig.send_bytes("spBv1.0/g/DDATA/n/d", vec![0xff]);
    assert!(!learns(&mut rig), "a message could not be read");
    node.send(&mut rig, "DDATA/n/d", &named(23));
    assert!(learns(&mut rig));
    assert_eq!(rig.dropped(Reason::Gap).0, 1);
}

#[test]
fn a_forecast_pauses_at_a_reconnect_and_a_quiet_node_is_asked_with_no_alarm() {
    let model = "topic = 'spBv1.0/g/DDATA/n/d'\ntarget = 'Temp'\nhorizon = '10m'\nwatch = true\nrebirth = true";
    let (mut rig, mut node) = (Rig::new(model), EdgeNode::default());
    node.births(&mut rig, &["d"]);
    for turn in 0..60 {
        node.temperature(&mut rig, "d", 20 + turn % 3);
        rig.wait(MINUTE);
    }
    assert!(!rig.wait(HOUR).is_empty() && asked(&rig) == 0);
    rig.outage(HOUR);
    assert!(rig.wait(HOUR).is_empty() && asked(&rig) > 0);
    assert_eq!(rig.status().state, InstanceState::Stale);
    assert!(rig.output.alarms.is_empty());
    node.send(&mut rig, "NDATA/n", &[]);
    assert!(!rig.wait(HOUR).is_empty());
}

#[test]
fn the_late_death_of_an_older_session_leaves_the_live_one() {
    // The last is a node that starts from 0 each time. Only its next message shows that it lives.
    for (older, live) in [(5, 0), (1, 0), (4, 5), (255, 0), (0, 0)] {
        let (mut rig, mut node) = (Rig::new(PRESS), EdgeNode::default());
        for session in [older, live] {
            node.session = session;
            node.births(&mut rig, &["d"]);
        }
        node.death(&mut rig, older);
        assert_eq!(rig.status().state == InstanceState::Stale, older == live);
        node.send(&mut rig, "NDATA/n", &[]);
        assert_ne!(rig.status().state, InstanceState::Stale);
        assert_eq!(node.temperature(&mut rig, "d", 21), [21.0]);
        node.death(&mut rig, live);
        assert_eq!(rig.status().state, InstanceState::Stale, "{older} {live}");
    }
}

#[test]
fn any_death_counts_when_a_birth_may_have_been_missed() {
    let (mut rig, mut node) = started(PRESS);
    node.seq += 100;
    let named = [bytes(1, "Temp"), whole(10, 23)].concat();
    assert_eq!(node.send(&mut rig, "DDATA/n/d", &[named]), [23.0]);
    node.death(&mut rig, 9);
    assert_eq!(rig.status().state, InstanceState::Stale);
}

#[test]
fn a_birth_over_the_limit_names_it_and_is_asked_for_only_once_that_is_raised() {
    let config = |limit| format!("limits.payload = '{limit}KiB'\n[model.m]\n{PRESS}");
    let (mut rig, mut node) = (Rig::with_config(&config(1)), EdgeNode::default());
    node.births(&mut rig, &["d"]);
    node.send(&mut rig, "DBIRTH/n/d", &[bytes(1, "x".repeat(2000))]);
    assert!(node.temperature(&mut rig, "d", 21).is_empty());
    rig.outage(HOUR);
    rig.wait(HOUR);
    node.seq += 5;
    assert!(node.temperature(&mut rig, "d", 21).is_empty());
    rig.assert_dropped(Reason::NoBirth, "limit of 1024 bytes");
    assert_eq!(asked(&rig), 0);
    rig.engine.configure(settings(&config(4)));
    node.temperature(&mut rig, "d", 21);
    assert_eq!(asked(&rig), 1);
}

#[test]
fn compressed_payloads_are_read_up_to_the_limit() {
    for algorithm in [None, Some("deflate"), Some("GZIP")] {
        let (mut rig, mut node) = (Rig::new(PRESS), EdgeNode::default());
        node.is_heard = false;
        node.births(&mut rig, &["d"]);
        node.temperature(&mut rig, "d", 21);
        for (topic, payload) in &node.sent {
            rig.send_bytes(topic, compressed(algorithm, payload));
        }
        let observed = Vec::from_iter(rig.predictions().iter().map(|made| numeric(made).observed));
        assert_eq!(observed, [Some(20.0), Some(21.0)]);

        let (topic, data) = &node.sent[2];
        let mut damaged = compressed(algorithm, data);
        *damaged.last_mut().unwrap() ^= 1;
        let huge = compressed(algorithm, &vec![0; 2 << 20]);
        let twice = compressed(algorithm, &compressed(algorithm, data));
        for (payload, reason, why) in [
            (huge, Reason::TooLarge, "limit of 1048576 bytes"),
            (twice, Reason::Malformed, "twice"),
            (compressed(Some("LZ4"), data), Reason::Malformed, "LZ4"),
            (damaged, Reason::Malformed, "cannot be decompressed"),
        ] {
            assert!(rig.send_bytes(topic, payload).is_empty());
            rig.assert_dropped(reason, why);
        }
    }
}

#[test]
fn the_members_of_templates_are_read_by_name_and_by_alias() {
    let mut rig = Rig::new("topic = 'spBv1.0/g/NDATA/n'\ntarget = 'Pump/Motor/Speed'\nhorizon = 1");
    let mut node = EdgeNode::default();
    let (name, alias) = (|name| bytes(1, name), |alias| whole(2, alias));
    let nest = |[pump, motor, speed]: [Vec<u8>; 3], value| {
        let speed = [speed, whole(10, value)].concat();
        [pump, template(&[[motor, template(&[speed])].concat()])].concat()
    };
    // The members of both instances have the same aliases, of which one is also another metric's.
    let born = |pump, number, value| {
        let motor = [name("Motor"), alias(7)].concat();
        let speed = [name("Speed"), alias(3), whole(4, 2)].concat();
        nest([[name(pump), alias(number)].concat(), motor, speed], value)
    };
    let level = [name("Level"), alias(3), whole(4, 2), whole(10, 1)].concat();
    let birth = [born("Pump", 1, 0xfffb), born("Spare", 2, 99), level];
    assert_eq!(node.send(&mut rig, "NBIRTH/n", &birth), [-5.0]);
    let member = [name("Motor/Speed"), whole(10, 9)].concat();
    let definition = bytes(18, [bytes(2, member), whole(5, 1)].concat());
    let by_names = nest([name("Pump"), name("Motor"), name("Speed")], 1);
    let mixed = nest([alias(1), name("Motor"), name("Speed")], 0xfffe);
    for (metric, observed) in [
        (by_names, Some(1.0)),
        (mixed, Some(-2.0)),
        (nest([alias(1), alias(7), alias(3)], 3), Some(3.0)),
        (nest([alias(2), alias(7), alias(3)], 4), None),
        ([alias(3), whole(10, 5)].concat(), None),
        ([name("Pump"), definition].concat(), None),
        ([alias(1), whole(7, 1)].concat(), None),
    ] {
        let found = node.send(&mut rig, "NDATA/n", &[metric]);
        assert_eq!(found, observed.as_slice());
    }
    assert_eq!(rig.dropped(Reason::Missing).0, 1);

    let deep = (0..70).fold(name("x"), |inner, _| {
        [name("x"), template(&[inner])].concat()
    });
    let wide = [name("x"), template(&vec![Vec::new(); 60_000])].concat();
    for (metrics, why) in [(vec![deep], "64 levels"), (vec![wide; 2], "100000 values")] {
        node.send(&mut rig, "NDATA/n", &metrics);
        rig.assert_dropped(Reason::TooLarge, why);
    }
}

#[test]
fn a_historical_value_in_a_birth_is_not_the_current_one() {
    let (mut rig, mut node) = started(PRESS);
    let temperature = |value| [bytes(1, "Temp"), whole(4, 3), whole(10, value)].concat();
    let yesterday = whole(3, (START - DAY) as u64 / 1000);
    let old = [temperature(3), yesterday, whole(5, 1)].concat();
    let current = [temperature(22), whole(2, 1)].concat();
    assert_eq!(node.send(&mut rig, "DBIRTH/n/d", &[current, old]), [22.0]);
    assert_eq!(node.temperature(&mut rig, "d", 23), [23.0]);
}

#[test]
fn a_replay_over_checkpoints_from_any_moment_gives_the_same_state() {
    let rig = &mut unreliable_plant(1);
    let states = |engine: &mut Engine| {
        let ids = Vec::from_iter(engine.states());
        Vec::from_iter(ids.iter().filter_map(|id| engine.checkpoint(id)))
    };
    let expected = states(&mut rig.engine);
    let new = || Engine::new(rig.engine.settings().clone(), 1);
    let mut live = new();
    for events in rig.events.chunks(37) {
        live.apply(events, &mut Output::default());
        let mut again = new();
        states(&mut live)
            .iter()
            .for_each(|state| again.restore(state).unwrap());
        again.apply(&rig.events, &mut Output::default());
        let found = states(&mut again);
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            let from = events[0].number;
            assert!(found.body == expected.body, "{:?} from {from}", found.id);
        }
    }
}

#[test]
fn the_aliases_of_format_2_are_read_in_its_journal_which_lacks_other_devices() {
    let mut rig = Rig::new(PRESS);
    // No drops, no pending or latest inputs, no counts and no pool: all of those are zeros.
    let declared = vec![("Temp", Some(1_u64), 3_u32)];
    let births = vec![("spBv1.0/g/DDATA/n/d", None::<u64>, 0_u64, Some(declared))];
    let section = crate::stored::encode(&([0_u64; 13], births));
    let checkpoint = crate::engine::Checkpoint {
        id: rig.engine.states().next().unwrap(),
        last_event: 0,
        format: 2,
        body: crate::stored::encode(&vec![("model", 1_u32, section)]),
    };
    rig.engine.restore(&checkpoint).unwrap();
    let mut node = EdgeNode::default();
    for _ in 0..3 {
        node.seq += 2;
        assert_eq!(node.temperature(&mut rig, "d", 21), [21.0]);
    }
    rig.outage(SECOND);
    assert!(node.temperature(&mut rig, "d", 21).is_empty());
}

#[test]
fn the_names_of_a_flood_of_senders_stay_within_the_limit_on_memory() {
    let mut rig = Rig::with_config(&format!("limits.memory = '2MB'\n[model.m]\n{OVEN}"));
    assert_eq!(birth(&mut rig, 0), [20.0]);
    let (long, metric) = (
        "x".repeat(5000),
        [bytes(1, "Other"), whole(2, 0), whole(4, 2)],
    );
    for device in 0..2000 {
        send(&mut rig, &format!("DBIRTH/n/{long}{device}"), &[&metric]);
    }
    let own = rig.engine.states().next().unwrap();
    assert!(rig.engine.checkpoint(&own).unwrap().body.len() < 2 << 20);
    assert!(rig.dropped(Reason::Limit).0 > 1500);
    // A sender that was there before keeps its room.
    assert_eq!(
        (birth(&mut rig, 1), data(&mut rig, 1, 21)),
        (vec![20.0], vec![21.0])
    );
}
