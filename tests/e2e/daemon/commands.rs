//! An operator's commands, on a daemon that runs, stops and is killed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Weak;

use angd::control::{self, Request};
use angd::durable::Durable;
use angd_core::engine::{InstanceCommand, Output};
use angd_core::time::{HOUR, MINUTE};
use angd_math::random::Random;
use tempfile::TempDir;

use super::plant::{HEAT, MODELS, Plant};
use super::state::{PLANT, feed, open, try_open};
use crate::support::{Angd, Broker, DEADLINE, wait_until};

const ROOMS: &str = "[model.m]\ntopic = 'room'\ninstance = 'name'\ntarget = 'y'\nhorizon = 1\n";

/// What it printed: on standard output if it succeeded, and else on standard error.
pub fn command(angd: &Angd, verb: &str, arguments: &[&str]) -> Result<String, String> {
    let output = angd.command(verb).args(arguments).output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() {
        Ok(out)
    } else {
        Err(error)
    }
}

/// Sends a reading, and returns its prediction's topic, `reading` and `learned`.
fn report(angd: &Angd, name: &str, y: u32) -> (String, u64, u64) {
    let client = angd.client(&["angd/m/+/prediction"]);
    client.publish(
        "room",
        serde_json::json!({"name": name, "y": y}).to_string(),
    );
    let message = client.next();
    let json: serde_json::Value = serde_json::from_slice(&message.payload).unwrap();
    let [reading, learned] = ["reading", "learned"].map(|field| json[field].as_u64().unwrap());
    (message.topic, reading, learned)
}

#[test]
fn keys_are_taken_as_typed_or_as_patterns_whether_or_not_the_daemon_runs() {
    for stops in [false, true] {
        let mut angd = Angd::start(&Broker::Embedded, ROOMS);
        for name in ["A/C unit", "Pump #1", "Pump #2", "50% humidity"] {
            (0..3).for_each(|y| _ = report(&angd, name, y));
        }
        report(&angd, "Air/con", 0);
        if stops {
            angd.kill();
        }
        let said = |verb, arguments: &[&str]| command(&angd, verb, arguments).unwrap();
        let refused = |verb, arguments: &[&str]| command(&angd, verb, arguments).unwrap_err();
        assert!(
            refused("reset", &["m", "pump 1"]).contains("nearest are \"Pump #1\", \"Pump #2\"")
        );
        assert!(refused("freeze", &["n"]).contains("the daemon has: m"));
        assert!(refused("accept", &["m"]).contains("no alarm is up"));
        assert!(refused("rename", &["m", "Air/con", "A/C unit"]).contains("reset it first"));
        assert!(refused("export", &["m"]).contains("give the key of one"));
        assert!(said("rename", &["m", "A/C unit", "Air/con"]).contains("from 1 readings"));
        assert!(said("freeze", &["m", "Pump*"]).contains("2 instances"));
        assert!(said("resume", &["m", "Pump #2"]).contains("\"Pump #2\""));
        assert!(said("export", &["m", "50% humidity"]).ends_with("Z,2.0\n"));
        said("reset", &["m", "50% humidity"]);
        if !stops {
            angd.kill();
        }
        angd.resume();
        let counts = ["Air/con", "A/C unit", "Pump #1", "Pump #2", "50% humidity"].map(|name| {
            let (_, reading, learned) = report(&angd, name, 3);
            (reading, learned)
        });
        assert_eq!(counts, [(4, 3), (1, 0), (4, 2), (4, 3), (1, 0)]);
        assert!(
            command(&angd, "reset", &["m", "#"])
                .unwrap()
                .contains("5 instances")
        );
    }
}

#[test]
fn a_deep_state_folder_has_a_socket_that_is_its_owners_alone() {
    let mut angd = Angd::prepare(&Broker::Embedded, ROOMS);
    let folder = angd.state_dir();
    let config = fs::read_to_string(angd.config_file()).unwrap();
    let deep = folder.join("deep".repeat(40));
    let rest = config.lines().filter(|line| !line.starts_with("state_dir"));
    let config = format!(
        "state_dir = '{}'\n{}",
        deep.display(),
        rest.collect::<Vec<_>>().join("\n")
    );
    fs::write(angd.config_file(), config).unwrap();
    angd.resume();
    let mode = fs::metadata(deep.join("control"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    report(&angd, "hall", 1);
    command(&angd, "reset", &["m", "hall"]).unwrap();
    assert_eq!(report(&angd, "hall", 2).1, 1);
}

#[test]
#[ignore = "needs root, to be another user"]
fn another_user_can_give_no_command_even_where_the_files_would_let_them() {
    use std::os::unix::process::CommandExt;
    let angd = Angd::start(&Broker::Embedded, ROOMS);
    let tools = TempDir::new().unwrap();
    report(&angd, "hall", 1);
    let (state, program) = (angd.state_dir(), tools.path().join("angd"));
    fs::copy(crate::support::binary("angd"), &program).unwrap();
    let open_up = |path: &std::path::Path| {
        fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap()
    };
    open_up(tools.path());
    let as_nobody = || {
        let mut command = std::process::Command::new(&program);
        let output = command
            .args(["reset", "m", "--state-dir"])
            .arg(&state)
            .uid(65534)
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(as_nobody().contains("only the owner"));
    [state.parent().unwrap(), &state, &state.join("control")]
        .into_iter()
        .for_each(open_up);
    as_nobody();
    assert_eq!(report(&angd, "hall", 2).1, 2);
}

fn order(durable: &mut Durable, request: Request, at: i64) -> bool {
    let is_taken = control::judge(durable, request, Weak::new(), at).is_ok();
    durable.commit(at - PLANT.start);
    durable.apply(&mut Output::default());
    is_taken
}

fn any_request(random: &mut Random) -> Request {
    let mut pick = |count: usize| (random.uniform() * count as f64) as usize;
    let model = ["heat", "next"][pick(2)].to_owned();
    let [key, other] = [(); 2].map(|()| format!("d{}", pick(16)));
    match pick(16) {
        0 => Request::Reset { model, key: None },
        1..5 => Request::Reset {
            model,
            key: Some(key),
        },
        5..12 => Request::Rename {
            model,
            old: key,
            new: other,
        },
        turn => Request::Tell {
            word: [InstanceCommand::Freeze, InstanceCommand::Resume][turn % 2],
            model,
            key: Some(key),
        },
    }
}

/// A round of checkpoints begins every 18 readings, so kills and commands meet rounds at all stages.
#[test]
fn commands_among_kills_and_checkpoints_end_as_in_an_unbroken_run() {
    let plant = Plant {
        devices: 12,
        interval: 20 * MINUTE,
        ..PLANT
    };
    for seed in 0..4 {
        let [reference, folder] = [(); 2].map(|()| TempDir::new().unwrap());
        let (mut unbroken, mut broken) = (open(&reference, MODELS), open(&folder, MODELS));
        let (mut random, mut next, mut taken) = (Random::new(seed), 0, 0);
        for turn in 0..60 {
            let numbers = next..next + 1 + (random.uniform() * 30.0) as u64;
            next = numbers.end;
            assert_eq!(
                feed(&mut broken, plant, numbers.clone()),
                feed(&mut unbroken, plant, numbers),
                "seed {seed}, turn {turn}"
            );
            let [one, other] = [&mut unbroken, &mut broken].map(|durable| {
                order(
                    durable,
                    any_request(&mut Random::new(100 * seed + turn)),
                    plant.time(next),
                )
            });
            assert_eq!(one, other);
            taken += u32::from(one);
            if random.uniform() < 0.5 {
                assert!(broken.flush(DEADLINE));
            }
            if random.uniform() < 0.3 {
                drop(broken);
                broken = open(&folder, MODELS);
                assert_eq!(broken.losses(), [""; 0]);
                broken.maintain(0);
            }
        }
        assert!(taken > 25, "{taken}");
    }
}

#[test]
fn a_copy_made_during_rounds_of_checkpoints_has_all_that_came_before_it() {
    let plant = Plant {
        devices: 40,
        interval: HOUR / 8,
        ..PLANT
    };
    for before in [385, 388, 395, 420] {
        let [folder, copies] = [(); 2].map(|()| TempDir::new().unwrap());
        let (mut durable, pin) = (open(&folder, HEAT), std::sync::Arc::new(()));
        feed(&mut durable, plant, 0..before);
        let segment = durable.pin(std::sync::Arc::downgrade(&pin)).unwrap();
        let ticket = durable.secure();
        wait_until("the store to stand still", || {
            durable.maintain(plant.time(before) - plant.start);
            durable.is_safe(ticket)
        });
        let expected = feed(&mut durable, plant, before..before + 200);
        angd::store::Disk::copy(folder.path(), &copies.path().join("copy"), segment).unwrap();
        let mut restored = try_open(&copies.path().join("copy"), HEAT).unwrap();
        assert_eq!(restored.losses(), [""; 0]);
        assert_eq!(feed(&mut restored, plant, before..before + 200), expected);
        drop(pin);
        assert!(durable.flush(DEADLINE));
    }
}

#[test]
fn a_backup_under_load_restores_every_reading_that_was_acknowledged() {
    let (plant, mut angd) = (Plant::new(), Angd::start(&Broker::Embedded, HEAT));
    let (copies, client) = (TempDir::new().unwrap(), angd.client(&[]));
    let [live, stopped] =
        ["live", "stopped"].map(|name| copies.path().join(name).display().to_string());
    plant.publish(&client, 0..200);
    std::thread::scope(|scope| {
        scope.spawn(|| plant.publish(&angd.client(&[]), 200..600));
        command(&angd, "backup", &[&live]).unwrap();
    });
    assert!(
        command(&angd, "backup", &[&live])
            .unwrap_err()
            .contains("exists already")
    );
    let within = angd.state_dir().join("copy").display().to_string();
    assert!(
        command(&angd, "backup", &[&within])
            .unwrap_err()
            .contains("within the state folder")
    );
    angd.kill();
    command(&angd, "backup", &[&stopped]).unwrap();
    let [live, stopped] = [live, stopped].map(|copy| {
        let restored = try_open(copy.as_ref(), HEAT).unwrap();
        assert_eq!(restored.losses(), [""; 0]);
        restored.engine().models(0)[0].readings
    });
    assert!(
        (200..=600).contains(&live) && stopped == 600,
        "{live} {stopped}"
    );
    assert_eq!(fs::read_dir(copies.path()).unwrap().count(), 2);
}

#[test]
fn a_replay_at_the_limit_takes_the_devices_that_were_taken() {
    let plant = Plant {
        devices: 3,
        ..PLANT
    };
    let limited = format!("limits.instances = 2\n{HEAT}");
    let (model, [old, new]) = ("heat".to_owned(), ["d0", "d9"].map(String::from));
    for request in [
        Request::Rename {
            model: model.clone(),
            old: old.clone(),
            new,
        },
        Request::Reset {
            model,
            key: Some(old),
        },
    ] {
        let folder = TempDir::new().unwrap();
        let mut durable = open(&folder, &limited);
        feed(&mut durable, plant, 0..30);
        assert!(order(&mut durable, request, plant.time(30)));
        feed(&mut durable, plant, 31..60);
        assert!(durable.flush(DEADLINE));
        let counts = |durable: &Durable| {
            ["d1", "d2", "d9"].map(|key| durable.engine().listing("heat").member(key).readings)
        };
        let before = counts(&durable);
        drop(durable);
        assert!(before[0] == 20 && before[1] + before[2] == 10);
        assert_eq!(counts(&open(&folder, &limited)), before);
    }
}
