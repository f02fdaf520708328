//! No edit destroys history, so one that is undone costs nothing.

use crate::engine::rig::*;

const TABLE: &str = "topic = 't'\ntarget = 'y'\ntime = 'at'";

fn x(minute: Micros) -> f64 {
    Random::new(minute as u64).normal()
}

/// A reading a minute, in which `y` follows `x` after five, and comes in one of `every`. Returns the errors.
fn feed(rig: &mut Rig, count: usize, every: Micros) -> Vec<f64> {
    let reading = |_| {
        let minute = rig.now / MINUTE;
        let y = 3.0 * x(minute - 5);
        let mode = ["eco", "boost"][minute as usize / 7 % 2];
        let mut payload =
            json!({"at": timestamp(rig.now), "x": x(minute), "z": x(-minute), "mode": mode});
        if minute % every == 0 {
            payload["y"] = json!(y);
        }
        let made = rig.report("t", payload, MINUTE);
        made.last().map(|made| value(made) - y)
    };
    (0..count).filter_map(reading).collect()
}

/// Goes from the first settings through the others and back, with a reading and a restart under each.
fn nothing_is_lost(settings: &[&str], every: Micros) {
    let first = format!("{TABLE}\n{}", settings[0]);
    let mut rig = Rig::new(&first);
    feed(&mut rig, 3000, every);
    let (before, dynamics) = (rig.exported(), rig.status().dynamics.len());
    for settings in settings[1..].iter().chain(&settings[..1]) {
        rig.edit(&format!("{TABLE}\n{settings}"));
        feed(&mut rig, 1, every);
        rig.reload();
    }
    let after = rig.exported();
    assert!(before.len() > 10, "{settings:?}");
    let lost = before.iter().find(|row| !after.contains(row));
    assert_eq!(lost, None, "{settings:?}");
    assert_eq!(rig.status().dynamics.len(), dynamics, "{settings:?}");
}

#[test]
fn an_undone_edit_of_an_estimate_loses_no_label_and_no_input() {
    let plain = "inputs = ['x', 'z', 'mode']";
    let late =
        "inputs = [{ field = 'x', dead_time = '5m' }, 'z', { field = 'mode', dead_time = '1m' }]";
    let lagged = "inputs = ['z', { field = 'x', lag = '3m' }, 'mode']";
    for every in [1, 6] {
        for settings in [
            &[plain, late][..],
            &[late, plain],
            &[late, lagged, plain],
            &[late, "inputs = ['z']"],
            &[plain, "inputs = ['z']", "inputs = ['mode', 'new']"],
            &[plain, "inputs = ['x']\nlearn_while = 'z'"],
            &[plain, "horizon = '6h'"],
            &[late, "horizon = 1", "horizon = '1h'\ninputs = ['x']"],
        ] {
            nothing_is_lost(settings, every);
        }
    }
}

#[test]
fn an_undone_edit_of_a_forecast_loses_no_step() {
    let step = |step: &str| format!("horizon = '7d'\nstep = '{step}'\ninputs = ['x']");
    let minutes = "horizon = '5m'\nstep = '1m'\ninputs = ['x']";
    for settings in [
        &[minutes, &step("1h")][..],
        &[minutes, &step("7d"), &step("1d"), "inputs = ['z']"],
        &[&step("1h"), minutes],
        &[&step("1h"), &step("7d")],
        &[&step("30m"), "horizon = 1"],
        &["horizon = 1\ninputs = ['x']", &step("1d")],
    ] {
        nothing_is_lost(settings, 1);
    }
}

#[test]
fn a_step_is_learned_from_finer_ones_that_an_earlier_edit_put_aside() {
    let model = |step: &str| format!("{TABLE}\nhorizon = '7d'\nstep = '{step}'");
    let mut rig = Rig::new(&model("10m"));
    feed(&mut rig, 3000, 1);
    for step in ["7d", "30m"] {
        rig.edit(&model(step));
        rig.retrain();
    }
    assert!(rig.exported().len() >= 3000 / 30 - 1);
}

#[test]
fn with_a_label_in_every_reading_a_new_dead_time_is_learned_from_the_history() {
    let mut rig = Rig::new(&format!("{TABLE}\ninputs = ['x']"));
    feed(&mut rig, 1000, 1);
    rig.edit(&format!(
        "{TABLE}\ninputs = [{{ field = 'x', dead_time = '5m' }}]"
    ));
    rig.retrain();
    let news = rig.news();
    assert!(news[0].contains("of 995 samples"), "{news:?}");
    assert_eq!(rig.exported().len(), 1000);
    feed(&mut rig, 5, 1);
    assert!(rms(feed(&mut rig, 10, 1)) < 0.1);
}

#[test]
fn all_inputs_of_a_wide_model_come_back() {
    let names: Vec<_> = (0..60).map(|input| format!("x{input}")).collect();
    let wide = format!("topic = 't'\ntarget = 'y'\ninputs = {names:?}");
    let mut rig = Rig::new(&wide);
    let fields = names.iter().map(String::as_str).chain(["y"]);
    let payload = serde_json::Value::from_iter(fields.map(|name| (name, 1)));
    rig.send("t", payload);
    let before = rig.exported();
    for model in ["topic = 't'\ntarget = 'y'\ninputs = ['x0']", &wide] {
        rig.edit(model);
        rig.retrain();
    }
    assert_eq!((before.len(), rig.exported()), (1, before));
}
