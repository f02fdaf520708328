//! When messages are acknowledged, and what a power cut leaves of them. The broker, the disk and
//! the clock are simulated.

use std::collections::VecDeque;
use std::sync::Arc;

use angd::durable::{ArrivedMessage, Durable, Receipts, SYNC_INTERVAL};
use angd::store::{Memory, Store};
use angd_core::engine::Output;
use angd_core::time::{MILLISECOND, Micros, SECOND};
use angd_math::random::Random;

use super::plant::{HEAT, Plant, settings};
use super::state::{PLANT, feed};

/// A broker, a daemon that does as the real one does, and its disk.
struct Site {
    /// The broker's: how many it sends ahead, and the time between the sensors' readings.
    window: u64,
    interval: Micros,
    /// The readings that the sensors have given, and the first that is not acknowledged.
    published: u64,
    acknowledged: u64,
    /// The next one to send on this connection, and the first that was never sent.
    next: u64,
    never_sent: u64,
    /// When each reading from `acknowledged` on was published.
    times: VecDeque<Micros>,
    memory: Memory,
    /// How long the disk takes for a sync or a change, in steps.
    slowness: u64,
    durable: Durable,
    receipts: Receipts<u64>,
    /// The time since the daemon's start.
    now: Micros,
    /// The longest times from a reading to its prediction, and to its acknowledgement.
    longest_delay: Micros,
    longest_wait: Micros,
}

const STEP: Micros = MILLISECOND;

fn open(memory: &Memory) -> Durable {
    Durable::open(memory.clone(), Some(settings(HEAT)), 1, Arc::new(|| true)).unwrap()
}

impl Site {
    fn new(window: u64, interval: Micros, slowness: u64) -> Self {
        let memory = Memory::default();
        Self {
            window,
            interval,
            published: 0,
            acknowledged: 0,
            next: 0,
            never_sent: 0,
            times: VecDeque::new(),
            durable: open(&memory),
            memory,
            slowness,
            receipts: Receipts::new(false),
            now: 0,
            longest_delay: 0,
            longest_wait: 0,
        }
    }

    fn run(&mut self, span: Micros) {
        for _ in 0..span / STEP {
            self.step();
        }
    }

    fn step(&mut self) {
        self.now += STEP;
        let now = self.now;
        if now % self.interval == 0 {
            self.published += 1;
            self.times.push_back(now);
        }
        if ((now / STEP) as u64).is_multiple_of(self.slowness) {
            self.memory.finish_sync();
            self.memory.finish_change();
        }
        while self.next < self.published.min(self.acknowledged + self.window) {
            self.deliver();
        }
        self.durable.commit(now);
        self.durable.apply(&mut Output::default());
        self.durable.maintain(now);
        let mut released = Vec::new();
        (self.receipts).release(&mut self.durable, now, &mut released);
        for number in released {
            assert_eq!(number, self.acknowledged, "MQTT wants them in order");
            self.acknowledged += 1;
            self.longest_wait = self.longest_wait.max(now - self.times.pop_front().unwrap());
        }
    }

    fn deliver(&mut self) {
        let (number, (topic, payload)) = (self.next, PLANT.reading(self.next));
        let arrival = ArrivedMessage {
            topic,
            payload: payload.into(),
            retained: false,
            dup: number < self.never_sent,
            packet_id: (number % 65_535 + 1) as u16,
        };
        self.durable.record(PLANT.time(number), arrival);
        self.receipts.hold(number, &self.durable, self.now);
        let published = self.times[(number - self.acknowledged) as usize];
        self.longest_delay = self.longest_delay.max(self.now - published);
        self.next += 1;
        self.never_sent = self.never_sent.max(self.next);
    }

    fn restart(&mut self) {
        (self.durable, self.receipts) = (open(&self.memory), Receipts::new(false));
        (self.now, self.next) = (0, self.acknowledged);
    }

    fn readings(&self) -> u64 {
        self.durable.engine().models(PLANT.start)[0].readings
    }
}

#[test]
fn two_hundred_power_cuts_lose_nothing_acknowledged_and_double_nothing() {
    let (mut site, mut random) = (Site::new(20, STEP, 1), Random::new(12));
    let (mut cuts, mut cuts_that_lost) = (0, 0);
    while cuts < 200 {
        site.window = [1, 20, 16_384][random.below(3)];
        site.interval = [2, 20, 300][random.below(3)] * MILLISECOND;
        site.slowness = 1 + random.below(10) as u64;
        // Below a second, the disk is never found to be too slow.
        site.run(random.below(900) as Micros * MILLISECOND);
        if random.below(3) == 0 {
            // A stop that is out of patience leaves its round of checkpoints under way.
            site.durable.checkpoint_all(Default::default()).unwrap();
            site.run(random.below(40) as Micros * MILLISECOND);
        }
        assert!(!site.receipts.is_ahead());
        let learned = site.readings();
        if random.below(4) == 0 {
            site.memory.kill();
        } else {
            site.memory.cut_power();
            cuts += 1;
        }
        site.restart();
        assert!((site.acknowledged..=site.never_sent).contains(&site.readings()));
        cuts_that_lost += u32::from(site.readings() < learned);
    }
    assert!(cuts_that_lost > 50 && site.acknowledged > 2000);

    (site.window, site.interval) = (16_384, Micros::MAX);
    site.step();
    let (sent, mut unbroken) = (site.published, open(&Memory::default()));
    feed(&mut unbroken, PLANT, 0..sent);
    assert_eq!(
        feed(&mut site.durable, PLANT, sent..sent + 20),
        feed(&mut unbroken, PLANT, sent..sent + 20)
    );
}

#[test]
fn a_kill_within_a_round_changes_nothing_that_a_fleet_has_pooled() {
    let plant = Plant {
        devices: 120,
        ..PLANT
    };
    // The fleet pools at its 1,024th message, when some instances are stored and others not yet.
    let mut unbroken = open(&Memory::default());
    feed(&mut unbroken, plant, 0..1040);
    let expected = feed(&mut unbroken, plant, 1040..1300);
    for stored in [0, 30, 90, 119, 200] {
        let memory = Memory::default();
        let mut durable = open(&memory);
        feed(&mut durable, plant, 0..1021);
        durable.checkpoint_all(Default::default()).unwrap();
        feed(&mut durable, plant, 1021..1040);
        for _ in 0..stored {
            memory.finish_sync();
            durable.maintain(1040 * SECOND);
            memory.finish_change();
        }
        drop(durable);
        memory.kill();
        assert!(
            feed(&mut open(&memory), plant, 1040..1300) == expected,
            "{stored}"
        );
    }
}

#[test]
fn a_slow_stream_is_synced_every_five_seconds_and_no_prediction_waits() {
    for window in [20, 16_384] {
        let mut site = Site::new(window, SECOND, 10);
        site.run(100 * SECOND);
        assert!((17..=21).contains(&site.memory.status().syncs));
        assert!(site.longest_wait <= SYNC_INTERVAL + 20 * MILLISECOND);
        assert_eq!(site.longest_delay, 0);
    }
}

#[test]
fn once_a_window_has_been_full_it_is_synced_in_time_and_no_prediction_waits() {
    for (window, interval) in [(1, SECOND), (3, SECOND / 2), (20, SECOND / 100)] {
        let mut site = Site::new(window, interval, 5);
        site.run(20 * SECOND);
        site.longest_delay = 0;
        site.run(20 * SECOND);
        assert_eq!(site.longest_delay, 0, "{window}");
        assert!(!site.receipts.is_ahead());
    }
}

#[test]
fn it_acknowledges_ahead_only_while_the_disk_cannot_keep_up_and_says_so() {
    let mut site = Site::new(20, 2 * MILLISECOND, 100);
    site.run(5 * SECOND);
    assert!(site.receipts.is_ahead());
    assert!(site.published - site.acknowledged < 20);

    site.interval = SECOND;
    site.run(10 * SECOND);
    assert!(!site.receipts.is_ahead());
    site.memory.cut_power();
    site.restart();
    assert!(site.readings() >= site.acknowledged);
}
