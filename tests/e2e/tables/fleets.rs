//! `--by`, and seeding a fleet.

use std::fmt::Write;

use angd_core::time::timestamp;

use super::{attempt, backtest, greenhouse};
use crate::support::{Angd, Broker};

const NAMES: [&str; 3] = ["A/C unit", "=north", "south"];

/// In the wide form, with the devices in turn; and in the long form, device by device and newest first.
fn tables() -> [String; 2] {
    let houses = [1, 2, 3].map(|seed| greenhouse(300, seed));
    let mut wide = "t,house,sun,air\n".to_owned();
    let mut long = "t,house,what,value\n".to_owned();
    for hour in 0..300 {
        for (name, house) in NAMES.iter().zip(&houses) {
            let hour = house[hour];
            writeln!(
                wide,
                "{},{name},{},{}",
                timestamp(hour.time),
                hour.sun,
                hour.heat
            )
            .unwrap();
        }
    }
    for (name, house) in NAMES.iter().zip(&houses) {
        for hour in house.iter().rev() {
            let time = timestamp(hour.time);
            writeln!(
                long,
                "{time},{name},sun,{}\n{time},{name},air,{}",
                hour.sun, hour.heat
            )
            .unwrap();
        }
    }
    [wide, long]
}

#[test]
fn each_device_of_a_wide_or_long_table_gets_what_it_would_get_alone() {
    let [wide, long] = tables();
    let options = "--time t --target air --inputs sun --horizon 3h --step 1h";
    let fleet = backtest(&wide, &format!("{options} --by house"));
    assert!(
        fleet.stdout.contains("900 rows of 3 instances") && fleet.stderr.is_empty(),
        "{}",
        fleet.stderr
    );
    let mut alone = "instance,".to_owned();
    for name in ["=north", "A/C unit", "south"] {
        let out = backtest(
            &wide,
            &format!("{options} --where house={}", name.replace(' ', "~")),
        )
        .out;
        let (header, lines) = out.split_once('\n').unwrap();
        if name == "=north" {
            writeln!(alone, "{header}").unwrap();
        }
        lines
            .lines()
            .for_each(|line| writeln!(alone, "{},{line}", name.replace('=', "'=")).unwrap());
    }
    assert_eq!(fleet.out, alone);
    assert_eq!(
        backtest(&long, &format!("{options} --long what,value --by house")).out,
        alone
    );
    assert!(
        backtest(&wide, "--time t --watch air --by house")
            .out
            .starts_with("instance,row,time,alarm")
    );
}

#[test]
fn a_device_without_values_is_left_out_and_a_column_of_no_devices_is_refused() {
    let table = tables()[0].clone() + "2024-03-02T00:00:00Z,new,,\n";
    let options = "--time t --target air --inputs sun";
    assert!(
        backtest(&table, &format!("{options} --by house"))
            .stderr
            .contains("new is left out")
    );
    assert!(
        attempt(&table, &format!("{options} --by t"))
            .stderr
            .contains("does that column name the devices")
    );
    assert!(
        attempt(&table, &format!("{options} --by hose"))
            .stderr
            .contains("did you mean \"house\"")
    );
}

#[test]
fn a_running_daemon_is_seeded_with_a_fleet_and_an_input_without_a_column_joins_in() {
    let model = "[model.m]\ntopic = 'house'\ninstance = 'house'\ntime = 't'\ntarget = 'air'\ninputs = ['sun', 'wind']\n";
    let mut angd = Angd::start(&Broker::Embedded, model);
    let config = format!("--config {}", angd.config_file().display());
    let table = &tables()[0];
    let run = backtest(table, &format!("{config} --by house --seed-state"));
    assert!(
        run.stdout.contains("Seeded 3 instances") && run.stderr.contains("input \"wind\""),
        "{}",
        run.stderr
    );
    assert!(
        attempt(table, &format!("{config} --by house --seed-state"))
            .stderr
            .contains("--replace")
    );
    angd.kill();
    angd.resume();
    let client = angd.client(&["angd/m/+/prediction"]);
    let hour = greenhouse(301, 1)[300];
    let reading = serde_json::json!({"house": NAMES[0], "t": timestamp(hour.time), "sun": hour.sun, "air": hour.heat, "wind": 2});
    client.publish("house", reading.to_string());
    let exported = || {
        angd.command("export")
            .args(["m", NAMES[0]])
            .output()
            .unwrap()
            .stdout
    };
    crate::support::wait_until("the reading", || exported().ends_with(b",2.0\n"));
    let again = backtest(exported(), "--time time --target air --inputs sun");
    assert!(again.stdout.contains("301 rows"), "{}", again.stdout);
}

#[test]
fn a_seed_that_was_cut_short_is_finished_by_the_same_command_and_a_watch_is_seeded_too() {
    let model =
        "[model.m]\ntopic = 'h/+'\ntime = 't'\ntarget = 'air'\ninputs = ['sun']\nwatch = true\n";
    let (angd, table) = (Angd::prepare(&Broker::Embedded, model), &tables()[0]);
    let seeding = format!(
        "--config {} --by house --seed-state",
        angd.config_file().display()
    );
    backtest(table, &format!("{seeding} --where house=south"));
    let rest = backtest(table, &seeding);
    assert!(rest.stdout.contains("Seeded 2 instances") && rest.stderr.contains("\"south\""));
    assert!(
        backtest(table, &format!("{seeding} --watch air"))
            .stdout
            .contains("Seeded 3 instances")
    );
}

#[test]
fn an_export_seeds_the_values_that_it_was_made_from() {
    let model = "[model.m]\ntopic = 'h'\ntime = 't'\ntarget = 'total'\ncounter = true\n\
                 inputs = [{ field = 'sun', scale = 10 }]\nlearn_while = { field = 'mode', is = ['run'] }\n";
    let (mut table, mut total) = ("t,total,sun,mode\n".to_owned(), 0.0);
    for hour in greenhouse(100, 1) {
        total += hour.heat;
        writeln!(table, "{},{total},{},run", timestamp(hour.time), hour.sun).unwrap();
    }
    let through = |table: String| {
        let angd = Angd::prepare(&Broker::Embedded, model);
        let time = table.split(',').next().unwrap();
        backtest(
            &table,
            &format!(
                "--config {} --time {time} --seed-state",
                angd.config_file().display()
            ),
        );
        String::from_utf8(angd.command("export").arg("m").output().unwrap().stdout).unwrap()
    };
    let first = through(table);
    assert!(
        first.starts_with("time,total per hour,sun converted,mode converted\n")
            && first.lines().count() > 90
    );
    assert_eq!(through(first.clone()), first);
}

#[test]
fn a_sensor_in_two_spellings_is_not_read_in_part() {
    let table = tables()[1].replacen(",air,", ",Air,", 700);
    let options = "--time t --long what,value --by house --target air --horizon 1";
    assert!(
        attempt(&table, options)
            .stderr
            .contains("--where \"what=air\"")
    );
    backtest(&table, &format!("{options} --where what=air"));
}
