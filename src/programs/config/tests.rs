use angd_core::time::{HOUR, MINUTE};

use super::*;
use angd_core::config::*;

const FORECAST: &str = "[model.m]\ntopic = \"a/+\"\ntarget = \"t\"\nhorizon = \"30m\"\n";

const EVERYTHING: &str = r#"
timezone = "CET-1CEST,M3.5.0,M10.5.0/3"
limits = { payload = "2MB", instances = 7, memory = "1.5 GiB" }

[model.solar]
topic = "pv/\"énergie\""
counter = true
horizon = "3d"
step = "30m"
curve = true
range = [0, inf]
missing = [-200, 6553.5]
stale = "1h 30m 0.25s"
unit = "kW"
timezone = "+05:30"
inputs = [{ topic = "weather", field = "hourly.sun", time = "hourly.time", ahead = true }]

[model."küche"]
topic = "rtl/+"
instance = "id"
target = "on"
time = "ts"
delay = "2h"
classes = [false, true]
inputs = ["light", { field = "co2", time = "" }, { topic = "b", format = "csv", field = 1 }]
optimizer = "sng"
hidden = [4, 3]
skip = false
batch = 3
window = 99
replay = 0
tracker = false
rate = 0.1
prior = 1e-3
kappa = 0.75
seed = -1

[model.events]
topic = "log/#"
text = ""
themes = 4

[model.next]
topic = "angd/solar/prediction"
target = "value"
horizon = 2
"#;

fn read(text: &str) -> Settings {
    Settings::from_toml(text).unwrap()
}

fn model(text: &str) -> Arc<Model> {
    read(text).models[0].clone()
}

fn parse(text: &str) -> anyhow::Result<Config> {
    Config::parse(text, Path::new("a.toml"))
}

fn error(text: &str) -> String {
    format!("{:#}", parse(text).unwrap_err())
}

#[test]
fn settings_survive_being_written_down() {
    let settings = read(EVERYTHING);
    assert_eq!(read(&settings.to_toml()), settings);
    assert_eq!(settings.limits.memory_bytes, 3 << 29);
    let classifier = &settings.models[1];
    let times = classifier.inputs.iter().map(|i| i.time.as_deref());
    assert_eq!(times.collect::<Vec<_>>(), [Some("ts"), None, None]);
    assert_eq!(classifier.target.delay, 2 * HOUR);
    assert_eq!(classifier.inputs[0].delay, 0);
    assert_eq!(classifier.predictions(), "angd/küche/+/+/prediction");
    assert_eq!(settings.models[2].learning.batch, 32);

    let with_machine_defaults = parse(FORECAST).unwrap().settings;
    let again = read(&with_machine_defaults.to_toml());
    assert_eq!(again, *with_machine_defaults);
}

#[test]
fn so_do_conversions_and_a_prefix() {
    let text = "mqtt.prefix = 'site/a/'
        [model.m]
        topic = 't/+'
        target = 'l[id=y].v'
        quality = 'l[id=y].q'
        instance = ['a', 'b']
        scale = 0.1
        add = ['l[id=z].v', { topic = 'pv', scale = -2, missing = [1] }]
        inputs = [{ field = 'l[id=d].v', angle = true }, { field = 'l[id=x].v', quality = '' }, { field = 'w', quality = { field = 's', is = [0] } }]
        watch = ['l[id=y].v', 'l[id=d].v']
        [model.s]
        topic = 'spBv1.0/g/DDATA/+/+'
        watch = ['a/b']
        rebirth = true";
    let settings = read(text);
    assert_eq!(read(&settings.to_toml()), settings);
    let model = &settings.models[0];
    assert_eq!(read(&model.to_toml()).models[0], *model);
    assert_eq!(model.predictions(), "site/a/m/+/+/+/prediction");
    let flags = model
        .inputs
        .iter()
        .map(|input| Some(input.quality.as_ref()?.field.as_str()));
    assert_eq!(
        flags.collect::<Vec<_>>(),
        [Some("l[id=d].q"), Some("l[id=d].q"), None, Some("s")]
    );
    assert_eq!(settings.filters().len(), 2 + 6);
}

#[test]
fn so_do_entities_and_the_weather() {
    let settings = read(
        "[model.house]
        entity = 'Sensor.Grid'
        add = ['sensor.pv', { entity = 'tibber:export', scale = -1 }]
        horizon = '48h'
        inputs = [{ weather = 'sun' }, 'sensor.outside', 'voltage', { entity = 'weather.home', field = 'uv_index', ahead = true }]
        away = { entity = 'calendar.trips' }
        other_forecast = { entity = 'sensor.grid', field = 'hours.kw', time = 'hours.at' }
        learn_while = { entity = 'binary_sensor.throttled', is = ['off'] }
        watch = true
        [model.pump]
        entity = 'climate.pump'
        target = 'power'
        away = { entity = 'calendar.trips', ahead = false }
        watch = [{ field = 'power', given = [{ weather = 'temperature' }] }, 'sensor.flow']
        [model.mixed]
        topic = 'pipe/+'
        inputs = [{ entity = 'sensor.boiler' }]
        [model.estimate]
        entity = 'sensor.co2'
        inputs = ['sensor.people']",
    );
    assert_eq!(read(&settings.to_toml()), settings);
    for model in &settings.models {
        let alone = Model {
            host: None,
            ..Model::clone(model)
        };
        assert_eq!(read(&model.to_toml()).models[0].meaning, model.meaning);
        assert!(
            read(&model.to_toml()).models[0].learns_like(&alone),
            "{}",
            model.name
        );
    }
    let periods = settings.models.iter().map(|model| model.period);
    let (hour, short) = (Some(HOUR), Some(HOUR / 12));
    assert_eq!(Vec::from_iter(periods), [hour, hour, short, None, short]);
    let names = settings.models[0].sources().map(|source| source.describe());
    assert_eq!(
        Vec::from_iter(names)[2..4],
        ["sensor.outside", "sensor.grid.voltage"]
    );
    assert_eq!(settings.filters().len(), 1);
}

#[test]
fn a_wrong_service_is_told_the_fix_and_never_shows_a_secret() {
    let home = "[home_assistant]\nurl = 'http://h:8123'\ntoken = 'hunter2'\n";
    let model = |lines: &str| format!("[model.n]\nhorizon = '6h'\n{lines}\n");
    for (text, fix) in [
        (model("entity = 'sensor.a'"), "add a [home_assistant] table"),
        (
            model("topic = 'a'\ninputs = [{ weather = 'sun' }]"),
            "add a [weather] table",
        ),
        (
            model("entity = 'House power'") + home,
            "such as \"sensor.house_power\"",
        ),
        (
            model("entity = 'sensor.a'\ntopic = 'a'") + home,
            "leave one out",
        ),
        (
            model("entity = 'sensor.a'\ninputs = [{ weather = 'snow' }]") + home,
            "\"clouds\"",
        ),
        (
            model("topic = 'a'\ninputs = [{ entity = 'weather.b', ahead = true }]") + home,
            "needs the field",
        ),
        (home.replace("//", "//me:hunter2@"), "no login"),
        (
            home.replace("8123", "8123/?token=hunter2"),
            "no login or query",
        ),
        (home.replace("token =", "tokn ="), "did you mean \"token\""),
        (
            home.replace("token = 'hunter2'", ""),
            "long-lived access token",
        ),
        (
            "[weather]\nkey = 'hunter2'".into(),
            "needs latitude and longitude",
        ),
        (
            "[weather]\nlatitude = 91\nlongitude = 0".into(),
            "from -90 to 90",
        ),
    ] {
        let error = error(&format!("{FORECAST}{text}"));
        assert!(
            error.contains(fix) && !error.contains("hunter2"),
            "{text}: {error}"
        );
    }
    assert!(!format!("{:?}", parse(&format!("{FORECAST}{home}")).unwrap()).contains("hunter2"));
}

#[test]
fn the_default_step_is_round_and_about_a_sixth() {
    for (horizon, expected) in [
        ("15m", 3 * MINUTE),
        ("30m", 5 * MINUTE),
        ("1h", 10 * MINUTE),
        ("7m", MINUTE),
        ("6h", HOUR),
        ("1w", HOUR),
        ("30d", 24 * HOUR),
        ("123ms", 123_000),
    ] {
        let task = &model(&FORECAST.replace("30m", horizon)).task;
        let found = matches!(task, Task::ForecastClock { step, .. } if *step == expected);
        assert!(found, "{horizon}: {task:?}");
    }
}

#[test]
fn a_meaning_follows_only_what_is_predicted() {
    let meaning = model(FORECAST).meaning;
    let models = read(EVERYTHING).models;
    let all: Vec<u64> = models.iter().map(|model| model.meaning).collect();
    let released = models.iter().map(|one| angd_core::migrate::meaning(one));
    assert_eq!(
        released.collect::<Vec<_>>(),
        [
            4168978918278688511,
            8045701835337508993,
            10152911745997564037,
            11449532050639099509
        ]
    );
    // A change here makes every user's models start afresh.
    assert_eq!(
        all,
        [
            10247497396967200970,
            9350472689442303765,
            14894481303316041967,
            10629179054938931277
        ]
    );

    let same = "range = [0, 9]|missing = -1|stale = '1h'|delay = '1s'|time = 'ts'|unit = 'C'|\
        format = 'influx'|timezone = '+01:00'|step = '300s'|optimizer = 'ang'|hidden = 12|retain = true";
    let retrained = "step = '10m'|curve = true|threshold = { below = 1 }|inputs = ['h']|\
        optimizer = 'adam'|hidden = [1, 2]|skip = false|batch = 9|window = 99|replay = 1|\
        tracker = false|rate = 1|prior = 1|tau = 7|kappa = 0.9|seed = 1";
    let with = |line| model(&format!("{FORECAST}{line}"));
    for (lines, alike) in [(same, true), (retrained, false)] {
        for line in lines.split('|') {
            assert_eq!(with(line).meaning, meaning, "{line}");
            assert_eq!(with(line).learns_like(&with("")), alike, "{line}");
        }
    }
    assert_eq!(model(&FORECAST.replace("\"30m\"", "6")).meaning, meaning);
    let mut seen = std::collections::HashSet::from([meaning]);
    for line in ["counter = true", "instance = 'id'"] {
        assert!(seen.insert(with(line).meaning), "{line}");
    }
    for (old, new) in [("a/+", "b/+"), ("\"t\"", "\"u\"")] {
        assert!(seen.insert(model(&FORECAST.replace(old, new)).meaning));
    }
}

#[test]
fn a_wrong_model_is_told_its_line_and_the_fix() {
    for (line, fix) in [
        ("horizn = 1", "did you mean \"horizon\""),
        ("state_dir = 's'", "at the top of the file"),
        ("step = 5m", "in quotes"),
        ("step = “5m”", "straight quotes"),
        ("step = 300", "with its unit"),
        ("step = '7m'", "divide the horizon; try a step of \"5m\""),
        ("step = '10ms'", "from 100ms"),
        ("step = '100ms'", "at most 10000 steps"),
        ("step = '1s'\ncurve = true", "at most 672 steps"),
        (
            "step = '1s'\nthreshold = { above = 1 }",
            "at most 672 steps",
        ),
        ("threshold = 4", "{ above = 4 }"),
        ("threshold = { above = 1, below = 0 }", "one level"),
        ("threshold = { over = 1 }", "above, below"),
        ("target = 'u'", "only once"),
        ("range = [5, 1]", "low below high"),
        ("counter = 'yes'", "true or false"),
        ("optimizer = 'adma'", "\"adam\""),
        ("kappa = 0.4", "kappa"),
        ("hidden = [100, 100]", "ang-block"),
        ("window = 2", "from 8"),
        ("classes = ['a', 'b']", "horizon"),
        ("themes = 3", "needs text"),
        ("format = 'csv'", "position"),
        ("timezone = 'UTC+2'", "time zone's name"),
        ("inputs = ['t']", "the target itself"),
        ("inputs = ['h', 'h']", "twice"),
        ("inputs = [{ topic = 'b', feild = 'x' }]", "\"field\""),
        ("inputs = [{ topic = 'b/+/+' }]", "at most as many"),
        (
            "inputs = [{ topic = 'b/+/+' }]\ninstance = 'id'",
            "wildcard",
        ),
        ("scale = 0", "other than 0"),
        ("add = [{ topic = 'b/+/+' }]", "at most as many"),
        ("range = [0, 1]\nangle = true", "angle"),
        ("rebirth = true", "Sparkplug"),
        ("inputs = [{ topic = 'spBv1.0/#', field = 'x' }]", "DDATA"),
        ("instance = []", "a list of up to"),
        ("inputs = [{ topic = 'b/#/c' }]", "last level"),
        ("inputs = [{ topic = 'angd/#' }]", "own predictions"),
        ("learn_while = { topic = 'angd/#' }", "own predictions"),
        ("away = { topic = 'angd/#' }", "own predictions"),
        ("holidays = 'Germany'", "such as \"DE\""),
        ("holidays = 'DE-XY'", "DE-BY"),
        ("[model.n]\ntopic = 'b'", "needs a horizon"),
        ("[model.'a/b']", "letters"),
        ("[models.n]", "did you mean \"model\""),
    ] {
        let error = error(&format!("{FORECAST}{line}"));
        assert!(error.starts_with("a.toml: line 5: "), "{line}: {error}");
        assert!(error.contains(fix), "{line}: {error}");
    }
}

#[test]
fn predictions_may_not_come_back_through_another_model() {
    let reading = |name, from| format!("[model.{name}]\ntopic='{from}'\ntarget='v'\nhorizon=1\n");
    let circle = reading("a", "angd/b/prediction") + &reading("b", "angd/a/prediction");
    assert!(error(&circle).contains("own predictions"));
    assert!(error(&reading("a", "angd/#")).contains("own predictions"));
    assert!(Settings::from_toml(&reading("a", "#")).is_ok());
}

#[test]
fn the_block_optimizer_allows_a_larger_network() {
    let large = model(&format!(
        "{FORECAST}hidden = [100, 100]\noptimizer = 'ang-block'"
    ));
    assert_eq!(large.learning.hidden, [100, 100]);
}

#[test]
fn a_wrong_connection_is_told_its_line_and_never_shows_a_secret() {
    for (lines, fix) in [
        ("[mqtt]\nurl = 'mqtt://u:hunter2@h:99999'", "not valid"),
        ("[mqtt]\nurl = 'mqtt://hunter2:12/34@h'", "%2F"),
        ("[mqtt]\nurl = 'hunter2:1883'", "mqtt://"),
        ("[mqtt]\nurl = 'mqtt://u:hunter2@h", "TOML"),
        ("[mqtt]\npassword = hunter2", "in quotes"),
        ("[mqtt]\npasword = 'hunter2'", "\"password\""),
        ("[mqtt]\npassword = 'hunter2'", "add its url"),
        (
            "[mqtt]\npassword = 'hunter2'\nurl = 'mqtt://h'",
            "needs a user",
        ),
        ("[mqtt]\npassword = ['hunter2']\nurl = 'mqtt://u@h'", "text"),
        (
            "[mqtt]\npassword_file = 'hunter2'\nurl = 'mqtt://u@h'",
            "cannot read",
        ),
        (
            "[mqtt]\npassword_env = 'hunter2'\nurl = 'mqtt://u@h'",
            "not set",
        ),
        ("[mqtt]\nca_file = 'ca.pem'\nurl = 'mqtt://h'", "mqtts://"),
        ("[mqtt]\nkeep_alive = '1s'", "from 5s"),
        ("[broker]\nusers = ['u:hunter2']", "a list of"),
        ("[broker]\nlisten = '0.0.0.0:1883'", "allow_anonymous"),
        ("[http]\nlisten = '[::]:8383'", "token"),
        ("[http]\ntoken = ''", "empty"),
        ("[http]\nlisten = 8383", "127.0.0.1:8383"),
    ] {
        let error = error(&format!("{lines}\n{FORECAST}"));
        assert!(error.starts_with("a.toml: line 2: "), "{lines}: {error}");
        assert!(error.contains(fix), "{lines}: {error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
#[cfg(feature = "cluster")]
fn a_wrong_cluster_is_told_the_fix_and_never_shows_a_secret() {
    let text = |mqtt: &str, cluster: &str| format!("{mqtt}\n[cluster]\n{cluster}\n{FORECAST}");
    let (broker, url) = ("mqtt.url = 'mqtt://broker'", "url = 'nats://a'");
    let config = parse(&text(broker, "url = ['nats://a', 'tls://[::1]:5']"));
    let cluster = config.unwrap().cluster.unwrap();
    assert_eq!(cluster.urls, ["nats://a:4222", "tls://[::1]:5"]);
    assert!(cluster.tls);
    for (mqtt, cluster, fix) in [
        ("", url, "needs an outside broker"),
        (broker, "", "name the NATS servers"),
        (broker, "url = []", "name the NATS servers"),
        (broker, "url = 'a:4222'", "nats://HOST:4222"),
        (broker, "url = 'nats://me:sesame@a'", "leave the login out"),
        (
            broker,
            &format!("{url}\npassword = 'sesame'"),
            "both a user and a password",
        ),
        (
            broker,
            &format!("{url}\ntoken = 'sesame'\ncreds = 'sesame'"),
            "only one of",
        ),
        (broker, &format!("{url}\nca_file = 'ca.pem'"), "tls://"),
        (
            broker,
            &format!("{url}\nname = 'a.>'"),
            "letters, digits and hyphens",
        ),
    ] {
        let error = error(&text(mqtt, cluster));
        assert!(error.contains(fix) && !error.contains("sesame"), "{error}");
    }
}

#[test]
fn a_url_gives_the_address_and_the_login() {
    let mqtt = Mqtt::from_url("mqtts://me%40home:p%2Fss@[::1]").unwrap();
    assert!(!format!("{mqtt:?}").contains("p/ss"));
    let (address, login) = (mqtt.address.unwrap(), mqtt.login.unwrap());
    assert_eq!(
        (&*address.host, address.port, address.tls),
        ("::1", 8883, true)
    );
    assert_eq!((&*login.user, &*login.password.0), ("me@home", "p/ss"));
}

#[test]
fn paths_start_at_the_config_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pass"), " s3cret\r\n").unwrap();
    let text = "state_dir = 's'\n[mqtt]\nurl = 'mqtt://u@h'\npassword_file = 'pass'\n";
    let config =
        Config::parse(&format!("{text}{FORECAST}"), &folder.path().join("a.toml")).unwrap();
    assert_eq!(config.state_dir, folder.path().join("s"));
    assert_eq!(config.mqtt.login.unwrap().password.0, " s3cret");
}

#[test]
fn only_a_broker_may_run_without_models() {
    assert!(error("").contains("no model"));
    assert!(parse("[broker]").is_ok());
}
