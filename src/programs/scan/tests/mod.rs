mod homes;
mod replay;

use std::path::Path;

use angd_core::config::{Model, Settings};

use super::starter::{PASSWORD, Site};
use super::survey::{MAX_FIELDS_PER_TOPIC, MAX_TOPICS};
use super::*;
use crate::config::{Config, Mqtt};
use crate::mqtt::ClientOptions;

/// Hears each `TOPIC PAYLOAD` line once a second, with `$` in the payload rising from 10.
fn survey(lines: &str, seconds: u32) -> Survey {
    let mut survey = Survey::default();
    survey.start = 1_772_360_110 * angd_core::time::SECOND;
    for second in 0..seconds {
        for line in lines.trim().lines() {
            let (topic, payload) = line.trim().split_once(' ').unwrap();
            let payload = payload.replace('$', &(10 + second).to_string());
            let payload = payload.replace('~', &(10 + second % 2).to_string());
            survey.hear(topic, payload.as_bytes(), Some(second.into()));
        }
    }
    survey.close();
    survey
}

fn text_for(survey: &Survey, url: &str, site: Site) -> String {
    let options = ClientOptions::new(Mqtt::from_url(url).unwrap(), "test", &[]);
    starter::write(survey, &Default::default(), &options, site).text
}

fn text(survey: &Survey) -> String {
    text_for(survey, "mqtt://localhost", Site::default())
}

fn brief(model: &Model) -> String {
    let target = &model.target;
    let mut words = vec![target.topic.as_str()];
    words.extend(model.sources().map(|source| source.field.as_str()));
    words.extend(target.counter.then_some("counter"));
    words.extend(model.unit.as_deref().or(target.unit.as_deref()));
    words.extend(model.instance.iter().map(String::as_str));
    words.extend(target.time.as_deref());
    words.extend(target.quality.iter().map(|quality| quality.field.as_str()));
    let flags = [
        (target.scale != 1.0, "scaled"),
        (target.angle.is_some(), "angle"),
        (model.task.has_curve(), "curve"),
        (model.task.is_watch(), "watch"),
    ];
    words.extend(flags.iter().filter(|(is, _)| *is).map(|(_, word)| word));
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

/// Those that run, and after a `#` those that are comments.
fn models(survey: &Survey) -> Vec<String> {
    let text = text(survey);
    let config = Config::parse(&text, Path::new("angd.toml")).unwrap();
    let (_, comments) = text.split_once("off its lines.").unwrap_or_default();
    let comments = Settings::from_toml(&comments.replace("\n# ", "\n")).unwrap();
    let mut models = Vec::from_iter(config.settings.models.iter().map(|model| brief(model)));
    for model in &comments.models {
        models.push(format!("# {}", brief(model)));
    }
    models
}

/// `~` in a payload goes up and down.
#[track_caller]
fn assert_models(lines: &str, expected: &[&str]) {
    let (mut models, mut expected) = (models(&survey(lines, 12)), expected.to_vec());
    models.sort();
    expected.sort();
    assert_eq!(models, expected);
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
            "# zigbee2mqtt/+ humidity %",
            "# zigbee2mqtt/+ power kW scaled",
            "zigbee2mqtt/+ energy counter kW curve",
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
            "tele/+/SENSOR ENERGY.Total counter kW curve",
            "# tele/+/SENSOR ENERGY.Power kW scaled",
            "s2/status/switch:0 apower kW scaled curve",
            "# s1/status/switch:0 apower kW scaled",
            "s1/status/switch:0 aenergy.total counter kW scaled curve",
            "roof wind_energy counter kW curve",
            "grid total_power kW at scaled curve",
            "# grid energy_left kWh at",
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
            "+/sensor/temperature/state °C",
            "# shed/sensor/humidity/state %",
            "# home/pressure/+",
            "# plc/TI101",
            "# plc/TI102",
            "# tanks/+",
            "# plc/FI101",
            "# air/pm10",
            "# air/pm25",
            "# site/+/+/flow",
            "# cellar/gas counter",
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
            "telegraf temp °C",
            "# logger 1",
            "# logger 2",
            "rtl_433/box/events temperature_C °C model channel id",
            "# lora level id",
            "# numbered speed",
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
    for output in [survey.report(), text(&survey)] {
        assert!(output.lines().all(|line| {
            angd_core::fault::printable(line, usize::MAX) == line && !line.contains("[mqtt]\"")
        }));
    }
}

#[test]
fn the_password_stays_out_of_the_config() {
    let url = "mqtts://me%40home:hunter2@[::1]";
    let text = text_for(&survey("a ~", 2), url, Site::default());
    assert!(!text.contains("hunter2"));
    let mqtt = &text.parse::<toml::Table>().unwrap()["mqtt"];
    let values = ["url", "user", "password_env"].map(|key| mqtt[key].as_str().unwrap());
    assert_eq!(values, ["mqtts://[::1]:8883", "me@home", PASSWORD]);
}

#[test]
fn a_config_for_a_container_names_its_variables_and_a_password_only_if_that_is_apart() {
    for password_in_url in [false, true] {
        let site = Site {
            url_from_environment: true,
            password_in_url,
            listen: "0.0.0.0:8383".parse().ok(),
            supervisor: None,
        };
        let text = text_for(&survey("hall/temperature ~", 3), "mqtt://me:hush@box", site);
        let config: toml::Table = text.parse().unwrap();
        assert_eq!(config["mqtt"]["url_env"].as_str(), Some(starter::URL));
        assert_eq!(
            config["http"]["token_env"].as_str(),
            Some("ANGD_HTTP_TOKEN")
        );
        assert_eq!(text.contains(PASSWORD), !password_in_url);
        assert!(!text.contains("hush") && !text.contains("box"), "{text}");
    }
}

#[test]
fn the_horizon_follows_the_rate() {
    for (every, horizon) in [(0.1, "10s"), (1.0, "1m"), (10.0, "15m"), (300.0, "30m")] {
        let mut survey = Survey::default();
        survey.hear("level", b"1", None);
        (0..9).for_each(|n| survey.hear("level", b"1", Some(f64::from(n) * every)));
        let text = text(&survey);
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
        survey.hear(&format!("fleet/{n}/level"), b"1", None);
    }
    assert!(survey.full && survey.topics.len() == MAX_TOPICS);
    assert_eq!(survey.topics["wide"].fields.len(), MAX_FIELDS_PER_TOPIC);
    let settings = Settings::from_toml(&text(&survey)).unwrap();
    assert_eq!(settings.models.len(), tuning::MAX_MODELS);
    assert_eq!(brief(&settings.models[0]), "fleet/+/level");
}

#[test]
fn tags_go_by_their_ids_and_lists_of_readings_by_their_times() {
    assert_models(
        r#"kep {"values":[{"id":"a.level","v":~,"q":true,"t":17723601$000},{"id":"b","v":~,"q":true,"t":17723601$000}]}
        batch [{"ts":17723590$,"depth":~},{"ts":17723601$,"depth":~}]
        gate {"log":[{"time":17723590$,"depth":~}]}
        many [{"id":1,"depth":~},{"id":2,"depth":~}]
        weather {"list":[{"dt":17724601$,"rain":~}],"wind_dir_deg":~}"#,
        &[
            "kep values[id=a.level].v values[id=a.level].t values[id=a.level].q",
            "kep values[id=b].v values[id=b].t values[id=b].q",
            "batch depth ts",
            "gate log.depth log.time",
            "many depth id",
            "weather wind_dir_deg ° angle",
        ],
    );
}

#[test]
fn a_mixed_home_gets_a_few_models_and_shows_no_secret() {
    let lines = r#"tele/house/SENSOR {"SML":{"Total_in":8$,"Total_out":7,"Power_curr":~,"Volt_p1":23~,"Freq":~}}
        solar/1141/0/yieldtotal 9$
        solar/1141/0/yieldday $
        solar/1141/0/power ~
        shellies/em/emeter/0/total 5$
        shellies/em/emeter/0/total_returned 0
        shellies/em/emeter/0/pf 0.~
        watermeter/main/value 3$
        zigbee2mqtt/hall {"temperature":~,"humidity":~,"voltage":30~}
        zigbee2mqtt/bath {"temperature":~,"humidity":~}
        zigbee2mqtt/Freezer {"temperature":-~,"battery":~}
        zigbee2mqtt/tv {"power":~,"energy":$,"current":~}
        zigbee2mqtt/door {"contact":true,"linkquality":~}
        heatpump/state {"flow_temp":~,"pressure":~}
        office/sensor/co2/state 4~
        application/1/device/a1/event/up {"object":{"level":~},"txInfo":{"frequency":8681~},"rxInfo":[{"location":{"latitude":~}}]}
        router/info {"wifi":{"psk":"sesame"},"url":"mqtt://me:sesame@x","pin":7311,"network_key":[7311]}
        lock/pin 7311
        homeassistant/sensor/x/config {"\u007e":"garage","stat_t":"\u007e/m","val_tpl":"{{ value_json['E'].a | float(0) }}","unit_of_meas":"Wh","stat_cla":"total_increasing","dev":{"name":"Wallbox"}}
        homeassistant/device/y/config {"state_topic":"y","cmps":{"a":{"p":"sensor","unit_of_measurement":"°F","value_template":"{{ value_json.x }}"},"b":{"p":"sensor","device_class":"voltage","unit_of_measurement":"V","value_template":"{{ value_json.z }}"}}}"#;
    let survey = survey(lines, 12);
    let models = models(&survey);
    let running = Vec::from_iter(models.iter().filter(|model| !model.starts_with('#')));
    let expected = [
        "garage/m E.a counter kW scaled curve",
        "shellies/em/emeter/0/total counter kW scaled curve",
        "solar/1141/0/yieldtotal counter kW curve",
        "tele/+/SENSOR SML.Total_in counter kW curve",
        "zigbee2mqtt/+ energy counter kW curve",
        "heatpump/state flow_temp pressure °C watch",
        "zigbee2mqtt/Freezer temperature °C watch",
        "watermeter/main/value counter m³/h watch",
        "office/sensor/co2/state ppm",
        "zigbee2mqtt/+ temperature °C",
        "y x °F",
    ];
    assert_eq!(running.len(), expected.len(), "{running:#?}");
    for model in &running {
        assert!(expected.contains(&model.as_str()), "{running:#?}");
    }
    assert!(running[0].ends_with("curve"));
    assert!(models.contains(&"# shellies/em/emeter/0/total_returned counter kW scaled".into()));
    for useless in ["olt", "req", "pf", "latitude", "y z"] {
        assert!(!models.concat().contains(useless), "{useless}");
    }
    let shown = survey.report() + &text(&survey);
    assert!(!shown.contains("sesame"), "{shown}");
    assert!(!shown.contains("7311"), "{shown}");
}

#[test]
fn sparkplug_is_listed_through_compression_and_templates_and_a_refused_birth_is_named() {
    use angd_core::engine::edge_node::{bytes, compressed, template, whole};

    let speed = |value| [bytes(1, "Speed"), whole(4, 3), whole(10, value)].concat();
    let birth = [bytes(1, "Pump"), whole(2, 1), template(&[speed(5)])].concat();
    let data = [whole(2, 1), template(&[speed(6)])].concat();
    let mut survey = Survey::default();
    for (topic, payload) in [
        ("DBIRTH/n/d", bytes(2, birth)),
        ("DDATA/n/d", bytes(2, data)),
        ("DBIRTH/n/large", vec![0; 2 << 20]),
    ] {
        let payload = compressed(Some("GZIP"), &payload);
        survey.hear(&format!("spBv1.0/g/{topic}"), &payload, Some(1.0));
    }
    let fields = survey.topics["spBv1.0/g/DDATA/n/d"].fields.iter();
    let fields = Vec::from_iter(fields.map(|field| (field.path.as_str(), field.number)));
    assert_eq!(fields, [("Pump/Speed", Some(6.0))]);
    let refusal = survey.topics["spBv1.0/g/DDATA/n/large"]
        .birth_refusal
        .as_ref();
    assert!(refusal.unwrap().contains("limit of 1048576 bytes"));
}

#[test]
fn a_freezer_and_a_fridge_get_a_limit_that_outlasts_a_defrost() {
    for (line, above) in [
        (r#"zigbee2mqtt/Freezer {"temperature":-19.~}"#, Some(-12.0)),
        (r#"zigbee2mqtt/Freezer {"temperature":-1.~}"#, Some(-12.0)),
        (r#"zigbee2mqtt/fridge {"temperature":4.~}"#, Some(10.0)),
        (r#"home/fridge_freezer {"temperature":-18.~}"#, Some(-12.0)),
        (r#"home/freezer {"temperature_f":-2.~}"#, Some(10.0)),
        (r#"zigbee2mqtt/freezer_plug {"temperature":38.~}"#, None),
        (r#"zigbee2mqtt/pump {"temperature":4.~}"#, None),
    ] {
        let text = text(&survey(line, 9));
        let config = Config::parse(&text, Path::new("angd.toml")).unwrap();
        let rule = &config.settings.models[0].watched[0];
        assert_eq!(rule.above, above, "{text}");
        assert_eq!(rule.lasting > angd_core::time::HOUR, above.is_some());
    }
}
