use super::announcer::Announcer;
use super::log::MAX_BYTES;
use crate::engine::rig::{Rig, json};
use crate::engine::{AlarmAction, NoticeKind};
use crate::model::{Acknowledgement, Alarm, AlarmEnd, AlarmReason, AlarmState, InstanceState};
use crate::stored::LoggedCommand;
use crate::time::{DAY, HOUR, MINUTE, Micros, timestamp};

const ACK: AlarmAction = AlarmAction::Acknowledge { alarm: None };
const SHELVE: AlarmAction = AlarmAction::Shelve { duration: 6 * HOUR };
const COLD: f64 = -19.0;
const WARM: f64 = -5.0;

fn feed(rig: &mut Rig, level: f64, minutes: u32) {
    for y in (0..minutes).map(|n| level + f64::from(n).sin()) {
        rig.report("t", json!({ "y": y }), MINUTE);
    }
}

fn freezer() -> Rig {
    let mut rig = Rig::new("topic = 't'\nwatch = ['y']");
    feed(&mut rig, COLD, 3 * 1440);
    rig
}

/// Each message since the last call: its id, whether it is on, and whether it is acknowledged.
fn said(rig: &mut Rig) -> Vec<(u64, bool, bool)> {
    let raised = rig.output.alarms.drain(..);
    let brief = raised.map(|one| (one.alarm.id, one.alarm.is_on(), one.acknowledged.is_some()));
    let mut brief = Vec::from_iter(brief);
    brief.dedup();
    brief
}

fn column(rig: &Rig, name: &str) -> Vec<String> {
    let rows = rig.engine.export_alarms("m", "").unwrap();
    let place = rows[0].iter().position(|column| column == name).unwrap();
    rows[1..].iter().map(|row| row[place].clone()).collect()
}

#[test]
fn an_acknowledged_alarm_stays_on_and_the_next_is_unacknowledged() {
    let mut rig = freezer();
    feed(&mut rig, WARM, 5);
    rig.answer(ACK, "door");
    assert_eq!(said(&mut rig), [(1, true, false), (1, true, true)]);
    rig.reload();
    let shown = rig.status().watch.unwrap().alarm.unwrap();
    assert_eq!(shown.acknowledged.unwrap().by, "Ann");
    feed(&mut rig, COLD, 1440);
    feed(&mut rig, 20.0, 5);
    assert_eq!(said(&mut rig), [(1, false, true), (2, true, false)]);
    assert_eq!(column(&rig, "event"), ["alarm", "ack", "alarm"]);
    assert_eq!(column(&rig, "alarm"), ["1", "1", "2"]);
    assert_eq!(column(&rig, "note"), ["", "door", ""]);
}

#[test]
fn a_shelved_watch_announces_only_the_alarm_that_is_up_afterwards() {
    let mut rig = freezer();
    rig.answer(SHELVE, "defrosting");
    feed(&mut rig, WARM, 5);
    feed(&mut rig, COLD, 300);
    feed(&mut rig, 20.0, 50);
    rig.reload();
    assert_eq!(said(&mut rig), []);
    let watch = rig.status().watch.unwrap();
    assert!(watch.shelved_until.is_some() && watch.alarm.unwrap().is_on());
    assert_eq!(rig.engine.models(rig.now)[0].watch.as_ref().unwrap().up, 0);
    feed(&mut rig, 20.0, 10);
    assert_eq!(said(&mut rig), [(2, true, false)]);
    assert_eq!(rig.status().watch.unwrap().shelved_until, None);
    assert_eq!(column(&rig, "event"), ["shelve", "alarm", "alarm"]);
}

#[test]
fn a_shelving_ends_without_a_reading_or_by_command() {
    let mut rig = freezer();
    rig.answer(AlarmAction::Shelve { duration: MINUTE }, "");
    feed(&mut rig, WARM, 1);
    assert_eq!(said(&mut rig), []);
    rig.wait(1);
    assert_eq!(said(&mut rig), [(1, true, false)]);
    rig.answer(SHELVE, "");
    rig.answer(AlarmAction::Unshelve, "");
    assert_eq!(said(&mut rig), [(1, true, false)]);
}

#[test]
fn a_command_that_does_not_fit_is_refused_and_not_logged() {
    let mut rig = freezer();
    let unknown = AlarmAction::Accept { alarm: Some(7) };
    for (action, why) in [
        (ACK, "no alarm is up"),
        (AlarmAction::Unshelve, "not shelved"),
        (unknown, "no alarm 7"),
    ] {
        let verdicts = rig.engine.check_alarm_action("m", &[String::new()], action);
        let refusal = verdicts[0].1.clone().unwrap_err();
        assert!(refusal.contains(why), "{refusal}");
        rig.answer(action, "");
        let notice = rig.output.notices.pop().unwrap();
        assert_eq!(notice.kind, NoticeKind::Refused(refusal));
    }
    assert!(column(&rig, "event").is_empty());
}

#[test]
fn a_dead_sensor_makes_its_watch_stale_and_the_model_beside_it() {
    for model in ["", "target = 'y'\nhorizon = 1"] {
        let mut rig = Rig::new(&format!(
            "topic = 't'\n{model}\nwatch = ['y', {{ topic = 'u' }}]"
        ));
        for _ in 0..20 {
            rig.send("u", 1);
            feed(&mut rig, COLD, 1);
        }
        assert_ne!(rig.status().state, InstanceState::Stale);
        feed(&mut rig, COLD, 2 * 1440);
        let status = rig.status();
        assert_eq!(status.state, InstanceState::Stale, "{model}");
        assert_eq!(status.stale, ["u"]);
        assert_eq!(rig.engine.models(rig.now)[0].stale, 1);
    }
}

fn on(id: u64, since: Micros) -> Alarm {
    Alarm {
        state: AlarmState::On,
        id,
        since: timestamp(since),
        time: timestamp(since),
        reason: AlarmReason::High,
        field: "temperature".to_owned(),
        observed: WARM,
        expected: Some(COLD),
        deviation: None,
        text: "x".repeat(120),
        ended: None,
    }
}

fn off(id: u64, since: Micros) -> Alarm {
    Alarm {
        state: AlarmState::Off,
        time: timestamp(since + HOUR),
        ended: Some(AlarmEnd::Recovered),
        ..on(id, since)
    }
}

fn with_alarms(count: u64, every: Micros) -> Announcer {
    let mut announcer = Announcer::default();
    for id in 1..=count {
        let since = 20_000 * DAY + id as Micros * every;
        announcer.take(on(id, since));
        announcer.take(off(id, since));
    }
    announcer
}

#[test]
fn an_alarm_from_before_a_shelving_is_ended_even_if_another_has_replaced_it() {
    let mut announcer = Announcer::default();
    announcer.take(on(1, 0));
    announcer.shelved_until = Some(DAY);
    assert_eq!(announcer.take(on(2, HOUR)), None);
    let closing = announcer.take(off(2, HOUR)).unwrap();
    assert_eq!((closing.id, closing.is_on()), (1, false));
    assert_eq!(announcer.unshelve(timestamp(DAY)), None);
}

#[test]
fn an_alarm_that_is_shown_again_is_still_acknowledged() {
    let mut announcer = Announcer::default();
    announcer.take(on(1, 0));
    let (time, by) = (timestamp(0), "Ann".to_owned());
    announcer.acknowledge(1, Acknowledgement { time, by });
    assert!(announcer.take(on(2, HOUR)).unwrap().acknowledged.is_none());
    assert!(announcer.take(on(1, 0)).unwrap().acknowledged.is_some());
    let past = announcer.log.past_alarms();
    assert!(past[0].until.is_some() && past[1].until.is_none());
}

#[test]
fn the_log_keeps_a_year_and_gives_up_texts_before_alarms() {
    let weekly = with_alarms(120, 7 * DAY).log.past_alarms();
    assert_eq!(weekly.len(), 53);
    assert!(weekly.iter().all(|past| !past.alarm.text.is_empty()));
    assert_eq!(weekly[0].alarm.ended, Some(AlarmEnd::Recovered));

    let many = with_alarms(200, DAY).log.past_alarms();
    assert_eq!(many.len(), 200);
    assert!(many[199].alarm.text.is_empty() && !many[0].alarm.text.is_empty());

    let flood = with_alarms(400, 2 * HOUR).log.past_alarms();
    assert!((200..300).contains(&flood.len()), "{}", flood.len());
    assert_eq!(flood[0].alarm.id, 400);
}

#[test]
fn a_flood_of_commands_does_not_push_out_the_alarm_that_is_up() {
    let mut announcer = Announcer::default();
    announcer.take(on(1, 0));
    for time in 0..100 {
        announcer.log.add_command(LoggedCommand {
            time,
            name: "ack".to_owned(),
            alarm: Some(1),
            until: None,
            by: "Ann".to_owned(),
            note: "n".repeat(300),
        });
    }
    assert!(announcer.log.entries().len() < MAX_BYTES / 300);
    assert_eq!(announcer.log.past_alarms()[0].alarm, on(1, 0));
}
