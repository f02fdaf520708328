use std::path::Path;

use super::starter::PASSWORD;
use super::survey::{MAX_FIELDS_PER_TOPIC, MAX_TOPICS};
use super::*;
use crate::config::{Config, Model, Mqtt, Settings};
use crate::mqtt::Options;

/// Hears each `TOPIC PAYLOAD` line once a second, with `$` in the payload rising from 10.
fn survey(lines: &str, seconds: u32) -> Survey {
    let mut survey = Survey::default();
    for second in 0..seconds {
        for line in lines.trim().lines() {
            let (topic, payload) = line.trim().split_once(' ').unwrap();
            let payload = payload.replace('$', &(10 + second).to_string());
            let payload = payload.replace('~', &(10 + second % 2).to_string());
            survey.hear(topic, payload.as_bytes(), Some(second.into()));
        }
    }
    survey
}

fn text(survey: &Survey, url: &str) -> String {
    let options = Options::new(Mqtt::from_url(url).unwrap(), "test", &[]);
    starter::write(survey, &options).text
}

fn brief(model: &Model) -> String {
    let target = &model.target;
    let mut words = vec![target.topic.as_str(), &target.field];
    words.extend(target.counter.then_some("counter"));
    words.extend(model.unit.as_deref());
    words.extend(model.instance.as_deref());
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

/// `~` in a payload goes up and down.
#[track_caller]
fn assert_models(lines: &str, expected: &[&str]) {
    let text = text(&survey(lines, 12), "mqtt://localhost");
    let config = Config::parse(&text, Path::new("angd.toml")).unwrap();
    let mut models: Vec<_> = config.settings.models.iter().map(|m| brief(m)).collect();
    let mut expected = expected.to_vec();
    models.sort();
    expected.sort();
    assert_eq!(models, expected, "{text}");
}

#[test]
fn zigbee_devices_fold_and_their_housekeeping_is_left_out() {
    assert_models(
        r#"zigbee2mqtt/hall {"temperature":$,"humidity":~,"linkquality":~,"battery":~,"voltage":30~}
        zigbee2mqtt/attic {"temperature":~,"last_seen":17723601$,"temperature_calibration":~}
        zigbee2mqtt/plug {"state":"ON","power":~,"energy":$,"update":{"progress":$},"knob":3}
        zigbee2mqtt/plug/set {"power":~}
        zigbee2mqtt/bridge/health {"process":{"memory":~}}
        homeassistant/sensor/x/config {"max":~}
        angd/room/prediction {"value":~}"#,
        &[
            "zigbee2mqtt/+ temperature °C",
            "zigbee2mqtt/+ humidity %",
            "zigbee2mqtt/+ power W",
            "zigbee2mqtt/+ energy counter kW",
        ],
    );
}

#[test]
fn tasmota_and_shelly_meters_are_counters_and_their_power_is_not() {
    assert_models(
        r#"tele/a/SENSOR {"Time":"2026-03-01T10:15:$","ENERGY":{"Total":12.5,"Today":$,"Power":$}}
        tele/a/STATE {"UptimeSec":$,"MqttCount":~,"Wifi":{"RSSI":~}}
        s1/status/switch:0 {"id":0,"apower":~,"aenergy":{"total":$,"by_minute":[~,~,~],"minute_ts":$}}
        s2/status/switch:0 {"id":0,"apower":~}
        roof {"wind_energy":$,"total_dissolved_solids":300,"mem":{"total":8},"color_temp":~}
        grid {"total_power":$,"energy_left":~,"at":17723601$,"next":[~,~,~,~,~]}"#,
        &[
            "tele/+/SENSOR ENERGY.Total counter kW",
            "tele/+/SENSOR ENERGY.Power W",
            "+/status/switch:0 apower W",
            "s1/status/switch:0 aenergy.total counter",
            "roof wind_energy counter",
            "grid total_power",
            "grid energy_left",
        ],
    );
}

#[test]
fn plain_values_fold_by_device_and_never_across_quantities() {
    assert_models(
        "porch/sensor/temperature/state ~
        shed/sensor/temperature/state ~
        shed/sensor/humidity/state ~
        shed/sensor/wifi_signal/state -~
        shed/sensor/uptime/state $
        shed/status online
        home/pressure/north ~
        home/pressure/south ~
        plc/TI101 ~
        plc/TI102 ~
        plc/FI101 $
        tanks/t1 ~
        tanks/t2 ~
        air/pm10 ~
        air/pm25 ~
        site/1/a/flow ~
        site/1/b/flow ~
        site/2/a/flow ~
        site/2/b/flow ~
        cellar/gas $",
        &[
            "+/sensor/temperature/state",
            "shed/sensor/humidity/state %",
            "home/pressure/+",
            "plc/TI101",
            "plc/TI102",
            "tanks/+",
            "plc/FI101",
            "air/pm10",
            "air/pm25",
            "site/+/+/flow",
            "cellar/gas counter",
        ],
    );
}

#[test]
fn an_influx_tag_that_varies_tells_devices_apart() {
    assert_models(
        "telegraf cpu,host=box,cpu=cpu0 usage=~\ntelegraf cpu,host=box,cpu=cpu1 usage=~",
        &["telegraf usage cpu"],
    );
}

#[test]
fn other_formats_and_shared_topics_are_recognised() {
    assert_models(
        r#"telegraf weather,site=roof temp=~ 1772360100000000000
        logger 17723601$,~.5,~.25
        rtl_433/box/events {"model":"Nexus","id":7,"channel":1,"temperature_C":~}
        lora {"id":1,"level":~}
        lora {"id":2,"level":~}
        numbered {"id":$,"speed":~}
        plant/log pump 3 started, valve 4 open"#,
        &[
            "telegraf temp",
            "logger 1",
            "logger 2",
            "rtl_433/box/events temperature_C °C id",
            "lora level id",
            "numbered speed",
        ],
    );
}

#[test]
fn names_stay_text_in_the_config_and_in_the_terminal() {
    let lines = r#"a/"]'''\x=<b> {"t\"\\ # '":~,"x\n[mqtt]":~,"\u001b[2J":~,"\u202eб":~,"say":"\u009b\n"}
        Küche/Temperatur ~
        +++ ~
        ° ~"#;
    let expected = [r#"a/"]'''\x=<b> t"\ # '"#, "Küche/Temperatur", "°"];
    assert_models(lines, &expected);
    let survey = survey(lines, 2);
    for output in [survey.report(), text(&survey, "mqtt://localhost")] {
        assert!(output.lines().all(|line| {
            crate::fault::printable(line, usize::MAX) == line && !line.contains("[mqtt]\"")
        }));
    }
}

#[test]
fn the_password_stays_out_of_the_config() {
    let text = text(&survey("a ~", 2), "mqtts://me%40home:hunter2@[::1]");
    assert!(!text.contains("hunter2"));
    let mqtt = &text.parse::<toml::Table>().unwrap()["mqtt"];
    let values = ["url", "user", "password_env"].map(|key| mqtt[key].as_str().unwrap());
    assert_eq!(values, ["mqtts://[::1]:8883", "me@home", PASSWORD]);
}

#[test]
fn the_horizon_follows_the_rate() {
    for (every, horizon) in [(0.1, "10s"), (1.0, "1m"), (10.0, "15m"), (300.0, "30m")] {
        let mut survey = Survey::default();
        survey.hear("power", b"1", None);
        (0..9).for_each(|n| survey.hear("power", b"1", Some(f64::from(n) * every)));
        let text = text(&survey, "mqtt://localhost");
        assert!(text.contains(&format!("horizon = \"{horizon}\"")), "{text}");
    }
}

#[test]
fn a_flood_is_cut_off_and_still_gives_a_config() {
    let mut survey = Survey::default();
    for n in 0..1000 {
        survey.hear("wide", format!("{{\"f{n}\":1}}").as_bytes(), None);
    }
    for n in 0..MAX_TOPICS + 100 {
        survey.hear(&format!("fleet/{n}/power"), b"1", None);
    }
    assert!(survey.full && survey.topics.len() == MAX_TOPICS);
    assert_eq!(survey.topics["wide"].fields.len(), MAX_FIELDS_PER_TOPIC);
    let settings = Settings::from_toml(&text(&survey, "mqtt://localhost")).unwrap();
    assert_eq!(settings.models.len(), starter::MAX_MODELS);
    assert_eq!(brief(&settings.models[0]), "fleet/+/power");
}
