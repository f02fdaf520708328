//! A router and its partitions beside one whole engine, with no NATS between them.

use std::collections::BTreeSet;

use angd_core::cluster::{EVERYWHERE, PARTITIONS, Router, partition};
use angd_core::config::Settings;
use angd_core::engine::FleetSurvey;
use angd_core::engine::edge_node::unreliable_plant;
use angd_core::engine::rig::*;
use bytes::Bytes;
use futures_util::FutureExt;

use super::{FrameBuilder, FrameRecords, PartitionEngine};
use crate::cluster::{Frame, INTAKE};
use crate::durable::crash_guard::CrashGuard;
use crate::durable::{JournalEntry, JournalRecord, ReplayContext};

const MODEL: &str = "topic = 'room/+'\ntarget = 'y'\ninputs = ['x', { topic = 'weather' }]";

/// The whole engine's events for a fleet that grows, with messages that make no instance among them.
fn whole(random: &mut Random) -> Rig {
    let mut rig = Rig::new(MODEL);
    for round in 0..1200 {
        let (x, room) = (random.uniform(), random.below(1 + round / 100));
        match random.below(10) {
            0 => rig.report("weather", x, SECOND),
            1 => rig.report("room/door", json!({ "open": true }), SECOND),
            _ => rig.report(
                &format!("room/{room}"),
                json!({ "x": x, "y": 2.0 * x + 0.1 * random.normal() }),
                SECOND,
            ),
        };
    }
    rig
}

/// Routes an event as the intake does, given partitions that have had all before it.
fn frame(
    router: &mut PartitionEngine,
    parts: &mut [PartitionEngine],
    event: &Event,
) -> FrameRecords {
    let entry = JournalEntry {
        event: event.clone(),
        packet_id: 0,
        oversize: false,
    };
    let mut draft = FrameBuilder::default();
    let routing = router.route(&entry, &mut Output::default());
    for model in &routing.fleet_models_due {
        let mut survey = FleetSurvey::default();
        let mut contributors = Engine::new(router.engine.settings().clone(), 1);
        for part in &mut *parts {
            survey.add(part.engine.fleet_survey(&model.name));
            for id in Vec::from_iter(part.engine.states().filter(|id| id.key.is_some())) {
                contributors.take_contributor(&part.engine.checkpoint(&id).unwrap());
            }
        }
        if router
            .engine
            .scope_mut::<Router>()
            .unwrap()
            .has_enough(model, &survey)
        {
            let update = contributors.make_fleet_model(&model.name, &survey, event.number);
            router.engine.take_fleet_model(&update, event.at);
            draft.fleet_update(&update);
        }
    }
    match event.kind {
        EventKind::Message { .. } => draft.routed(&routing, &entry),
        _ => draft.entry(EVERYWHERE, &entry),
    }
    let bytes = Some(draft.bytes.into());
    let number = event.number;
    FrameRecords::read(&Frame { number, bytes }, None).unwrap()
}

fn context_of(settings: &Settings) -> ReplayContext {
    ReplayContext {
        settings: settings.to_toml(),
        ..ReplayContext::default()
    }
}

/// Each prediction's event, topic and payload.
fn said(output: &Output) -> BTreeSet<(u64, String, Bytes)> {
    let all = output.predictions.iter();
    all.map(|one| (one.event, one.from.topic.clone(), one.json.clone()))
        .collect()
}

#[test]
fn partitions_predict_what_a_whole_engine_does_also_from_snapshots_taken_as_they_go() {
    for seed in 1..=3 {
        let mut random = Random::new(seed);
        let rig = whole(&mut random);
        let updates = rig.output.fleet_updates.iter();
        let made = updates.filter(|update| !update.fleet_model.is_empty());
        assert!(made.count() > 2);
        let context = context_of(rig.engine.settings());
        let mut parts = Vec::from_iter(
            (0..=PARTITIONS).map(|place| PartitionEngine::new(place, context.clone(), 0).unwrap()),
        );
        let (mut journal, mut output, mut round) = (Vec::new(), Output::default(), None);
        for event in &rig.events {
            let (partitions, [router]) = parts.split_at_mut(INTAKE) else {
                unreachable!()
            };
            journal.push(frame(router, partitions, event));
            router.frame = event.number;
            for part in partitions {
                part.apply(&journal[journal.len() - 1..], u64::MAX, &mut output)
                    .unwrap();
            }

            // One item for each event, and then the part gives way to what its snapshot and the journal make.
            let (place, cut, items) = round.get_or_insert_with(|| {
                let room = random.below(13);
                let place = if room == 12 {
                    INTAKE
                } else {
                    partition("m", &room.to_string())
                };
                (place, parts[place].cut(), Vec::new())
            });
            match parts[*place].next_item(cut) {
                Some(item) => items.push(item),
                None => {
                    let mut part =
                        PartitionEngine::from_head(*place, &items[0], cut.through).unwrap();
                    items[1..]
                        .iter()
                        .for_each(|item| part.restore(item).unwrap());
                    part.apply(&journal, u64::MAX, &mut Output::default())
                        .unwrap();
                    parts[*place] = part;
                    round = None;
                }
            }
        }
        assert!(rig.output.predictions.len() > 800);
        let differences = &said(&output) ^ &said(&rig.output);
        assert_eq!(differences.first(), None, "seed {seed}");
    }
}

#[test]
fn partitions_doubt_and_trust_a_sparkplug_node_as_a_whole_engine_does() {
    for seed in 1..=3 {
        let rig = unreliable_plant(seed);
        let context = context_of(rig.engine.settings());
        let part = |place| PartitionEngine::new(place, context.clone(), 0).unwrap();
        let (mut router, mut parts) = (part(INTAKE), Vec::from_iter((0..PARTITIONS).map(part)));
        let mut output = Output::default();
        for event in &rig.events {
            let steps = [frame(&mut router, &mut parts, event)];
            for part in &mut parts {
                part.apply(&steps, u64::MAX, &mut output).unwrap();
            }
        }
        assert!(rig.output.predictions.len() > 100 && rig.dropped(Reason::Gap).0 > 3);
        assert!(said(&output) == said(&rig.output), "seed {seed}");
    }
}

/// The partition of the key `a`, and a journal in which each frame has one record for it.
struct OnePartition {
    part: PartitionEngine,
    context: ReplayContext,
    journal: Vec<FrameRecords>,
}

impl OnePartition {
    fn new(config: &str) -> Self {
        let context = context_of(&settings(config));
        let part = PartitionEngine::new(partition("m", "a"), context.clone(), 0).unwrap();
        Self {
            part,
            context,
            journal: Vec::new(),
        }
    }

    fn append(&mut self, record: JournalRecord) {
        self.journal.push(FrameRecords {
            frame: self.journal.len() as u64 + 1,
            bytes: 0,
            is_lost: false,
            records: vec![(EVERYWHERE, record)],
        });
    }

    fn event(&mut self, at: Micros, kind: EventKind) {
        let entry = self.context.next_entry(START + at, kind);
        self.context.remember(&entry);
        self.append(JournalRecord::Event(entry));
    }

    fn message(&mut self, topic: &str, payload: &str, retained: bool) {
        let at = self.context.time.map_or(0, |time| time - START + SECOND);
        let (topic, payload) = (topic.into(), payload.to_owned().into());
        self.event(
            at,
            EventKind::Message {
                topic,
                payload,
                retained,
            },
        );
    }

    fn configure(&mut self, config: &str) {
        self.context.settings = settings(config).to_toml();
        self.append(JournalRecord::Context(self.context.clone()));
    }

    fn apply(&mut self) -> &mut PartitionEngine {
        self.part
            .apply(&self.journal, u64::MAX, &mut Output::default())
            .unwrap();
        &mut self.part
    }

    /// Sends a reading from each of 20 devices in this partition, and returns the number of instances.
    fn fill(&mut self, prefix: &str) -> usize {
        let keys = (0..).map(|number: u32| number.to_string());
        let own = keys.filter(|key| partition("m", key) == partition("m", "a"));
        for key in own.take(20) {
            self.message(&format!("{prefix}/{key}"), "1", false);
        }
        self.apply().engine.instance_count()
    }
}

const FORECAST: &str = "[model.m]\ntopic = 'd/+'\nhorizon = 1\n";

#[test]
fn a_partition_has_room_for_one_instance_of_each_model_that_fits_the_whole_limit() {
    let models = format!("{FORECAST}[model.n]\ntopic = 'd/+'\nhorizon = 2");
    for (memory, instances) in [("5MB", 2), ("50KB", 0)] {
        let mut site = OnePartition::new(&format!("limits.memory = '{memory}'\n{models}"));
        assert_eq!(site.fill("d"), instances, "{memory}");
    }
}

#[test]
fn an_instance_can_grow_past_its_partitions_share_of_the_memory() {
    let model = "[model.m]\ntopic = 'd/+'\ntarget = 'y'\ninputs = ['a', 'b']";
    let mut site = OnePartition::new(&format!("limits.memory = '10MB'\n{model}"));
    for second in 0..30_000 {
        if second % 600 == 0 {
            site.message("d/a", &json!({ "y": second % 7 }).to_string(), false);
        }
        let inputs = json!({ "a": second % 7, "b": second % 5 });
        site.message("d/a", &inputs.to_string(), false);
    }
    let engine = &mut site.apply().engine;
    assert!(
        engine.models(START)[0]
            .dropped
            .iter()
            .all(|dropped| dropped.reason != Reason::Limit)
    );
    let id = engine.states_of("m", "a").remove(0);
    let bytes = engine.checkpoint(&id).unwrap().body.len();
    assert!(bytes > (10 << 20) / 51, "{bytes}");
}

#[test]
fn a_removed_model_counts_against_the_memory_limit_until_the_cluster_has_run_for_90_days() {
    const OTHER: &str = "limits.memory = '64MB'\n[model.n]\ntopic = 'e/+'\nhorizon = 1";
    let room = OnePartition::new(OTHER).fill("e");
    let mut site = OnePartition::new(FORECAST);
    assert_eq!(site.fill("d"), 20);
    for value in ["1", "2", "4"].repeat(100) {
        site.message("d/a", value, false);
    }
    site.configure(OTHER);
    assert!(site.fill("e") < room, "{room}");

    // Neither a jump of the clock nor an outage makes it older.
    site.event(100 * DAY, EventKind::ClockSet { by: 100 * DAY });
    site.event(200 * DAY, EventKind::Connected);
    site.event(289 * DAY, EventKind::Tick);
    let part = site.apply();
    let mut cut = part.cut();
    let mut items = Vec::from_iter(std::iter::from_fn(|| part.next_item(&mut cut))).into_iter();
    site.part =
        PartitionEngine::from_head(site.part.place, &items.next().unwrap(), cut.through).unwrap();
    items.for_each(|item| site.part.restore(&item).unwrap());
    assert_eq!(site.part.unused().count(), 22);
    assert!(site.fill("e") < room);

    site.event(290 * DAY, EventKind::Tick);
    assert_eq!(site.apply().unused().count(), 0);
    assert_eq!(site.fill("e"), room);
}

/// A node takes the partition over with this `trace`, and dies if it applies the event `fatal`.
fn take_over(site: &OnePartition, trace: &mut String, fatal: u64) -> Option<PartitionEngine> {
    let mut part = OnePartition::new(FORECAST).part;
    part.crash_guard = CrashGuard::read(trace);
    if let Some(mark) = part.mark_takeover() {
        *trace = mark;
        return None;
    }
    let mut output = Output::default();
    let store = async |new: String| {
        let json: serde_json::Value = serde_json::from_str(&new).unwrap_or_default();
        let [first, last] = ["start", "end"].map(|end| json["applying"][0][end].as_u64());
        *trace = new;
        if (first..=last).contains(&Some(fatal)) {
            std::future::pending::<()>().await;
        }
        anyhow::Ok(())
    };
    let survived = part
        .apply_traced(&site.journal, &mut output, store)
        .now_or_never();
    survived.map(|outcome| outcome.unwrap()).map(|_| part)
}

#[test]
fn takeovers_get_past_an_event_that_kills_them_and_a_replay_skips_the_same() {
    let (mut site, mut trace) = (OnePartition::new(FORECAST), String::new());
    // The third comes twice more, and the broker has retained one of those.
    for (value, retained) in ["1", "2", "3", "4", "3", "3"]
        .into_iter()
        .zip([0, 0, 0, 0, 1, 0])
    {
        site.message("d/a", value, retained == 1);
    }
    for _ in 0..4 {
        assert!(take_over(&site, &mut trace, 3).is_none());
    }
    let mut owner = take_over(&site, &mut trace, 3).unwrap();
    assert_eq!(owner.engine.listing("m").member("a").readings, 4);

    site.part.crash_guard = CrashGuard::read(&trace);
    let id = owner.engine.states_of("m", "a").remove(0);
    let state = |part: &mut PartitionEngine| part.engine.checkpoint(&id).unwrap().body;
    assert!(state(site.apply()) == state(&mut owner));
}

#[test]
fn deaths_at_different_events_of_a_takeover_skip_none() {
    let (mut site, mut trace) = (OnePartition::new(FORECAST), String::new());
    for value in ["1", "2", "3", "4"] {
        site.message("d/a", value, false);
    }
    for killed_at in [2, 2, 2, 3, 4, 2] {
        assert!(take_over(&site, &mut trace, killed_at).is_none());
    }
    let owner = take_over(&site, &mut trace, u64::MAX).unwrap();
    assert_eq!(owner.engine.listing("m").member("a").readings, 4);
}
