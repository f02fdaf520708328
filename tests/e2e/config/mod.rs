//! `angd check`, every config that the project shows, and the payloads of real devices.

mod shared;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use angd::config::Config;
use tempfile::TempDir;

const MODEL: &str = "[model.example]\ntopic = \"example/+\"\nhorizon = \"30m\"\n";

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(project(folder))
        .unwrap()
        .map(|e| e.unwrap().path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|e| e == extension));
    wanted.collect()
}

fn check(config: &Path, environment: &[(&str, &str)]) -> (Option<i32>, String, String) {
    let mut command = Command::new(crate::support::binary("angd"));
    command.args(["check", "--config"]).arg(config);
    command.env_remove("CREDENTIALS_DIRECTORY");
    let Output {
        status,
        stdout,
        stderr,
    } = command.envs(environment.to_vec()).output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (status.code(), stdout, stderr)
}

fn write(folder: &TempDir, text: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join("angd.toml");
    fs::write(&path, text).unwrap();
    path
}

#[test]
fn every_example_config_passes() {
    let configs = files("config", "toml");
    assert!(configs.contains(&project("config/angd.toml")));
    for config in configs {
        let (status, _, stderr) = check(&config, &[]);
        assert_eq!((status, stderr.as_str()), (Some(0), ""), "{config:?}");
    }
}

/// A block may name secrets and certificates that only its reader has, and may leave out models.
#[test]
fn every_config_in_the_manual_passes() {
    let (folder, mut count) = (TempDir::new().unwrap(), 0);
    let mut pages = files("docs", "md");
    pages.extend(files("", "md"));
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        for rest in text.split("```toml\n").skip(1) {
            let block = rest.split("```").next().unwrap();
            let model = if block.contains("[model.") { "" } else { MODEL };
            if let Err(error) = Config::inspect(&write(&folder, format!("{block}\n{model}"))) {
                panic!("{}: {error:#} in\n{block}", page.display());
            }
            count += 1;
        }
    }
    assert!(count >= 5);
}

fn samples(language: &str) -> Vec<String> {
    let page = fs::read_to_string(project("docs/schedulers.md")).unwrap();
    let opening = format!("```{language}\n");
    let blocks = page.split(&opening).skip(1);
    blocks
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

#[test]
fn the_schedulers_models_are_retained_and_in_kilowatts() {
    let (folder, samples) = (TempDir::new().unwrap(), samples("toml"));
    let (config, _) = Config::inspect(&write(&folder, &samples[0])).unwrap();
    for model in &config.settings.models {
        assert!(model.retain && model.unit.as_deref() == Some("kW"));
    }
}

/// With a `timeout`, evcc waits that long for the first message before it starts.
#[test]
fn evccs_recipe_does_not_wait_for_a_forecast() {
    let samples = samples("yaml");
    let recipe = samples.iter().find(|one| one.contains("tariffs:")).unwrap();
    assert!(recipe.contains("topic: angd/pv/prediction") && !recipe.contains("timeout"));
}

#[test]
fn check_says_what_each_model_does_and_changes_nothing() {
    let folder = TempDir::new().unwrap();
    let text = format!("state_dir = 'state'\nmqtt.url = 'mqtt://me:hunter2@localhost'\n{MODEL}");
    let (status, stdout, _) = check(&write(&folder, text), &[]);
    assert_eq!(status, Some(0));
    assert!(
        stdout.contains("on example/+, 30m ahead, every 5m"),
        "{stdout}"
    );
    assert!(stdout.contains("publishes to angd/example/+/prediction"));
    assert!(!stdout.contains("hunter2"));
    assert!(!folder.path().join("state").exists());
}

#[test]
fn check_fails_with_the_line_and_the_fix() {
    let folder = TempDir::new().unwrap();
    let (status, stdout, stderr) = check(&write(&folder, format!("{MODEL}tagret = 't'")), &[]);
    assert_eq!((status, stdout.as_str()), (Some(1), ""));
    let message =
        "angd.toml: line 4: [model.example] unknown setting \"tagret\"; did you mean \"target\"?";
    assert!(stderr.contains(message), "{stderr}");
}

#[test]
fn a_secret_that_only_the_service_has_is_a_warning_and_a_missing_file_an_error() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("token"), "hunter2\n").unwrap();
    let credentials = folder.path().to_str().unwrap();
    for (setting, variable) in [
        (
            "token_env = 'ANGD_TEST_TOKEN'",
            ("ANGD_TEST_TOKEN", "hunter2"),
        ),
        (
            "token_credential = 'token'",
            ("CREDENTIALS_DIRECTORY", credentials),
        ),
    ] {
        let config = write(&folder, format!("http.{setting}\n{MODEL}"));
        let (status, _, stderr) = check(&config, &[]);
        assert!(
            status == Some(0) && stderr.starts_with("warning:"),
            "{stderr}"
        );
        let (status, _, stderr) = check(&config, &[variable]);
        assert_eq!((status, stderr.as_str()), (Some(0), ""));
    }
    let config = write(&folder, format!("http.token_file = 'absent'\n{MODEL}"));
    assert_eq!(check(&config, &[]).0, Some(1));
}

#[test]
fn a_config_saved_by_notepad_passes() {
    let folder = TempDir::new().unwrap();
    let text = format!("\u{feff}{}", MODEL.replace('\n', "\r\n"));
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [utf16, text.into_bytes()] {
        assert_eq!(check(&write(&folder, bytes), &[]).0, Some(0));
    }
}
