//! Public sensor data, each file as it was published.

mod accuracy;

use super::*;

pub fn shared(name: &str) -> Vec<u8> {
    let path = format!("{}/../shared/data/{name}", env!("CARGO_MANIFEST_DIR"));
    fs::read(&path).expect(&path)
}

#[test]
#[ignore = "needs ../shared"]
fn the_power_plant_is_estimated_within_its_target() {
    let run = backtest(shared("Folds5x2_pp.csv"), "--target EP --inputs AT,V,AP,RH");
    let [count, error, _] = run.printed();
    assert!(count == 9368.0 && error <= 4.3, "{}", run.stdout);
}

#[test]
#[ignore = "needs ../shared"]
fn every_recorded_table_loads_as_it_is() {
    let occupancy = "--target Occupancy --inputs Light,CO2 --classes 0,1 --time date";
    let turbine = "--target NOX --inputs AT,AP,TIT";
    for (name, options, read) in [
        (
            "AirQualityUCI.csv",
            "--target CO(GT) --inputs PT08.S1(CO),T --time Date,Time --missing -200",
            "9357 rows from 2004-03-10T18:00:00Z to 2005-04-04T14:00:00Z",
        ),
        (
            "ETTh1.csv",
            "--target OT --time date --horizon 6h",
            "17420 rows from 2016-07-01T00:00:00Z",
        ),
        (
            "beijing_pm25.csv",
            "--target pm2.5 --inputs cbwd,Iws --time year,month,day,hour --horizon 6h",
            "43824 rows from 2010-01-01T00:00:00Z to 2014-12-31T23:00:00Z",
        ),
        ("gt_2011.csv", turbine, "7411 rows"),
        ("gt_2012.csv", turbine, "7628 rows"),
        (
            "home_assistant_history.csv",
            "--target sensor.electricity_meter_feed_in_tariff_1 --counter --horizon 6h",
            "14516 rows from 2023-01-01T12:01:04Z",
        ),
        (
            "machine_temperature_system_failure.csv",
            "--target value --time timestamp --horizon 30m",
            "22695 rows from 2013-12-02T21:15:00Z",
        ),
        (
            "road3d_half.csv",
            "--target altitude --inputs lon,lat",
            "218481 rows",
        ),
        (
            "water-flow.csv",
            "--target Water~flow~[l/s] --time Time --horizon 1h --step 1h",
            "from 2022-03-20T10:00:00Z to 2022-05-16T20:00:00Z",
        ),
        (
            "occupancy/datatest.txt",
            occupancy,
            "2665 rows from 2015-02-02T14:19:00Z",
        ),
        ("occupancy/datatest2.txt", occupancy, "9752 rows"),
        ("occupancy/datatraining.txt", occupancy, "8143 rows"),
        (
            "logs/BGL_2k.log_structured.csv",
            "--text Content --time Time",
            "2000 rows from 2005-06-03T15:42:50Z",
        ),
        (
            "logs/HealthApp_2k.log_structured.csv",
            "--text Content --time Time",
            "2000 rows from 2017-12-23T22:15:29Z",
        ),
    ] {
        let run = backtest(shared(name), options);
        assert!(run.stdout.contains(read), "{name}: {}", run.stdout);
        assert!(
            !run.stderr.contains("skipped") && !run.stderr.contains("invalid"),
            "{name}: {}",
            run.stderr
        );
        assert!(run.rows().len() > 1000, "{name}");
    }
}
