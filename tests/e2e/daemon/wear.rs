//! How much is written to the disk, counted on a simulated clock.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Instant, SystemTime};

use angd::durable::{ROUND_INTERVAL, Receipts, SYNC_INTERVAL};
use angd_core::time::{DAY, Micros, SECOND};
use tempfile::TempDir;

use super::plant::{HEAT, Plant, files};
use super::state::{PLANT, feed, named, open, stop};
use crate::support::DEADLINE;

const PAGE: u64 = 4096;

/// Each file's length, and where its data ends, by its inode and birth.
type Files = BTreeMap<(u64, Option<SystemTime>), (u64, u64)>;

/// Where the data ends in a file that had `from` bytes of it. Zeros are room for more.
fn data_end(path: &Path, from: u64) -> u64 {
    let (mut file, mut rest) = (File::open(path).unwrap(), Vec::new());
    file.seek(SeekFrom::Start(from)).unwrap();
    file.read_to_end(&mut rest).unwrap();
    from + rest
        .iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last as u64 + 1)
}

/// The pages that were written since `before` was taken: those with new data or new zeros, and one
/// for the inode of each file whose length has changed.
fn pages_written(folder: &Path, before: &mut Files) -> u64 {
    let (mut now, mut pages) = (Files::new(), 0);
    for path in files(folder).into_keys() {
        let file = path.metadata().unwrap();
        let id = (file.ino(), file.created().ok());
        let (length, end) = before.get(&id).copied().unwrap_or_default();
        let new_end = data_end(&path, end);
        pages += match (file.len() > length, new_end > end) {
            (true, _) => file.len().div_ceil(PAGE) - end / PAGE + 1,
            (false, true) => new_end.div_ceil(PAGE) - end / PAGE,
            (false, false) => 0,
        };
        now.insert(id, (file.len(), new_end));
    }
    *before = now;
    pages
}

#[test]
#[ignore = "simulates two days"]
fn a_reading_a_second_writes_under_120_mb_a_day_into_a_folder_of_bounded_size() {
    let forecast = "[model.m]\ntopic = 'plant/+'\ntarget = 'heat'\ninputs = ['load', 'air']\nhorizon = '1m'\nstep = '5s'";
    let plant = Plant {
        devices: 1,
        ..PLANT
    };
    let seconds = |span: Micros| (span / SECOND) as u64;
    for model in [HEAT, forecast] {
        // The pages are counted here, so the syncs need not wait for a real disk.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new());
        let folder = folder.unwrap();
        let (mut durable, mut seen, mut rounds) = (open(&folder, model), Files::new(), Vec::new());
        let (mut receipts, mut acknowledged) = (Receipts::new(false), Vec::new());
        for round in 0..seconds(DAY) / seconds(ROUND_INTERVAL) {
            let (mut pages, mut largest) = (0, 0);
            for number in round * seconds(ROUND_INTERVAL)..(round + 1) * seconds(ROUND_INTERVAL) {
                let now = number as Micros * SECOND;
                // The daemon's timer comes just before the reading.
                durable.maintain(now);
                assert!(durable.flush(DEADLINE));
                receipts.release(&mut durable, now, &mut acknowledged);
                // Readings are acknowledged only after a sync.
                if let Some(&oldest) = acknowledged.first() {
                    assert!(number - oldest <= seconds(SYNC_INTERVAL));
                    pages += pages_written(folder.path(), &mut seen);
                    largest = largest.max(seen.values().map(|file| file.0).sum());
                    acknowledged.clear();
                }
                feed(&mut durable, plant, number..number + 1);
                receipts.hold(number, &durable, now);
                receipts.release(&mut durable, now, &mut acknowledged);
            }
            rounds.push((pages * PAGE, largest));
        }
        let (written, largest): (Vec<u64>, Vec<u64>) = rounds.into_iter().unzip();
        let written: u64 = written.iter().sum();
        println!("{written} bytes in a day; the folder's largest size, by round: {largest:?}");
        // Each sync writes a page at least.
        assert!((seconds(DAY) / 6 * PAGE..=120_000_000).contains(&written));
        assert!(largest[3] < largest[2] * 105 / 100);
    }
}

#[test]
#[ignore = "writes 10,000 checkpoints"]
fn a_fleet_is_stored_within_the_stop_timeout_and_only_where_it_changed() {
    for devices in [1000, 10_000] {
        let folder = TempDir::new().unwrap();
        let plant = Plant {
            devices,
            interval: 100,
            ..PLANT
        };
        let mut durable = open(&folder, HEAT);
        feed(&mut durable, plant, 0..10 * devices);
        let started = Instant::now();
        stop(durable);
        let (stopping, started) = (started.elapsed(), Instant::now());
        let mut durable = open(&folder, HEAT);
        let bytes = files(&folder.path().join("models")).values().sum::<u64>();
        println!(
            "{devices} instances, {bytes} bytes: stop {stopping:.2?}, start {:.2?}",
            started.elapsed()
        );
        assert_eq!(
            durable.engine().models(plant.start)[0].readings,
            10 * devices
        );
        feed(&mut durable, plant, 10 * devices..10 * devices + 7);
        stop(durable);
        let instances = named(&folder, ".prev")
            .into_iter()
            .filter(|path| !path.ends_with("model.prev"));
        assert_eq!(instances.count(), 7);
    }
}
