//! A gateway whose system clock is wrong after a boot, or jumps, beside a twin whose clock is right.

use crate::engine::GatewayClock;
use crate::engine::rig::*;
use crate::model::AlarmReason;

/// Without timestamps, and with the device's, which are right.
const TIMES: [&str; 2] = ["", "time = 'at'"];
const FORECAST: &str = "horizon = '24h'\nstep = '1h'";
const WATCH: &str = "watch = true\naccept_after = '7d'";

/// The system clock's error after a boot, for the true time and the time that it was off.
const BOOTS: [fn(Micros, Micros) -> Micros; 4] = [
    |_, off| -off,
    |_, off| -off - 40 * MINUTE,
    |_, _| -1200 * DAY,
    |time, _| -time,
];

/// A daemon with one sensor.
struct Gateway {
    rig: Rig,
    clock: GatewayClock,
    interval: Micros,
    /// The true time, that of the boot, and the system clock's error.
    time: Micros,
    booted: Micros,
    error: Micros,
}

impl Gateway {
    fn new(model: &str, time: &str, interval: Micros) -> Self {
        Self {
            rig: Rig::new(&format!("topic = 't'\ntarget = 'y'\n{model}\n{time}")),
            clock: GatewayClock::new(START, 0),
            interval,
            time: START,
            booted: START,
            error: 0,
        }
    }

    /// As the daemon does before it records an event.
    fn read_clock(&mut self) {
        let now = self
            .clock
            .read(self.time + self.error, self.time - self.booted);
        if let Some(by) = self.clock.take_jump() {
            self.rig.jump(by);
        }
        assert_eq!(self.rig.now, now);
    }

    fn set_error(&mut self, error: Micros) {
        self.error = error;
        self.read_clock();
    }

    fn reboot(&mut self, off: Micros, error: fn(Micros, Micros) -> Micros) {
        self.time += off;
        (self.booted, self.error) = (self.time, error(self.time, off));
        let (last, system) = (self.rig.events.last().unwrap().at, self.time + self.error);
        self.clock.resume(last, system, 0);
        self.rig.now = self.clock.read(system, 0);
        self.rig.apply(EventKind::Connected);
    }

    fn wait(&mut self, duration: Micros) -> Vec<Prediction> {
        self.time += duration;
        let predictions = self.rig.wait(duration);
        self.read_clock();
        predictions
    }

    fn run(&mut self, duration: Micros, signal: impl Fn(Micros) -> f64) -> Vec<Prediction> {
        let mut predictions = Vec::new();
        for _ in 0..duration / self.interval {
            let reading = json!({"y": signal(self.time), "at": timestamp(self.time)});
            predictions.extend(self.rig.send("t", reading));
            predictions.extend(self.wait(self.interval));
        }
        predictions
    }
}

/// Each of the `cases` with each of the `TIMES`.
fn with_times<T: Copy, const N: usize>(cases: [T; N]) -> impl Iterator<Item = (&'static str, T)> {
    TIMES
        .into_iter()
        .flat_map(move |time| cases.map(|case| (time, case)))
}

fn freezer(level: f64) -> impl Fn(Micros) -> f64 {
    move |time| level + 0.3 * Random::new(time as u64).normal()
}

fn watched(time: &str) -> Gateway {
    let mut gateway = Gateway::new(WATCH, time, 5 * MINUTE);
    gateway.run(10 * DAY, freezer(-18.0));
    assert_eq!(gateway.rig.alarm_states(), []);
    gateway
}

#[test]
fn a_boot_at_a_wrong_time_raises_no_alarm() {
    for (time, boot) in with_times(BOOTS) {
        for readings in [0, 1, 6] {
            let mut gateway = watched(time);
            gateway.reboot(9 * HOUR, boot);
            gateway.run(readings * 5 * MINUTE, freezer(-18.0));
            gateway.set_error(0);
            gateway.wait(MINUTE);
            gateway.run(DAY, freezer(-18.0));
            assert_eq!(gateway.rig.alarms(), [], "{time} {readings}");
        }
    }
}

#[test]
fn an_alarm_outlasts_a_boot_and_its_week_is_one_of_running() {
    let right: fn(_, _) -> _ = |_, _| 0;
    for boot in BOOTS.into_iter().chain([right]) {
        for time in TIMES {
            let mut gateway = watched(time);
            gateway.run(2 * DAY, freezer(-8.0));
            gateway.reboot(10 * DAY, boot);
            gateway.run(15 * MINUTE, freezer(-8.0));
            gateway.set_error(0);
            gateway.run(4 * DAY + 20 * HOUR, freezer(-8.0));
            assert_eq!(gateway.rig.alarm_states(), [(1, true)], "{time}");
            gateway.run(8 * HOUR, freezer(-8.0));
            let states = gateway.rig.alarm_states();
            assert_eq!(states, [(1, true), (1, false)], "{time}");
        }
    }
}

#[test]
fn a_silent_alarm_outlasts_an_outage() {
    let mut gateway = watched("");
    gateway.wait(DAY);
    gateway.reboot(30 * DAY, |_, _| 0);
    gateway.wait(DAY);
    assert_eq!(gateway.rig.alarm_states(), [(1, true)]);
}

#[test]
fn an_alarm_before_the_clock_is_set_is_dated_after_the_last_event() {
    let mut gateway = watched("");
    let went_down = gateway.time;
    gateway.reboot(HOUR, |time, _| -time);
    // A clock that says 1970 is never believed.
    gateway.run(DAY, freezer(-18.0));
    gateway.run(HOUR, freezer(-8.0));
    let since = gateway.rig.alarms()[0].since.as_microsecond();
    assert!((went_down + DAY - since).abs() <= 5 * MINUTE);
}

#[test]
fn a_sensor_that_dies_is_found_silent_whatever_the_clock_does() {
    for (time, error) in with_times([-3 * DAY, 3 * DAY]) {
        let mut gateway = watched(time);
        gateway.set_error(error);
        gateway.wait(10 * MINUTE);
        assert_eq!(gateway.rig.alarms(), [], "{time} {error}");
        gateway.wait(HOUR);
        let reasons = Vec::from_iter(gateway.rig.alarms().iter().map(|alarm| alarm.reason));
        assert_eq!(reasons, [AlarmReason::Silent], "{time} {error}");
    }
}

#[test]
fn a_clock_that_jumps_and_comes_back_neither_raises_an_alarm_nor_ends_one() {
    for error in [-START, -400 * DAY, -2 * HOUR, 2 * HOUR, 3650 * DAY] {
        for (time, level) in with_times([-18.0, -8.0]) {
            let mut gateway = watched(time);
            gateway.run(HOUR, freezer(level));
            let before = gateway.rig.alarms();
            gateway.set_error(error);
            gateway.run(HOUR, freezer(level));
            gateway.set_error(0);
            gateway.run(DAY, freezer(level));
            assert_eq!(gateway.rig.alarms(), before, "{time} {error}");
        }
    }
}

/// An office's error in the week after `event`, which comes after five weeks.
fn error_after(time: &str, event: impl Fn(&mut Gateway)) -> f64 {
    let mut gateway = Gateway::new(FORECAST, time, HOUR);
    gateway.run(38 * DAY, office);
    event(&mut gateway);
    let predictions = gateway.run(7 * DAY, office);
    assert!(predictions.len() >= 7 * 24 - 2, "{}", predictions.len());
    office_error(&predictions[2..])
}

#[test]
fn a_forecast_keeps_its_days_through_a_boot_at_a_wrong_time() {
    for time in TIMES {
        let error = |boot| {
            error_after(time, |gateway| {
                gateway.reboot(5 * HOUR, boot);
                gateway.run(2 * HOUR, office);
                gateway.set_error(0);
            })
        };
        let twin = error(|_, _| 0);
        for (index, error) in BOOTS.map(error).into_iter().enumerate() {
            assert!(error <= 1.2 * twin, "{time} {index}: {error} and {twin}");
        }
    }
}

#[test]
fn a_forecast_keeps_its_days_through_a_jump_of_the_gateways_clock() {
    for time in TIMES {
        let error = |jump| {
            error_after(time, |gateway| {
                gateway.set_error(jump);
                gateway.run(3 * HOUR, office);
                gateway.set_error(0);
            })
        };
        let twin = error(0);
        for jump in [-START, -3650 * DAY, -3 * DAY, 3 * DAY, 3650 * DAY] {
            let error = error(jump);
            assert!(error <= 1.2 * twin, "{time} {jump}: {error} and {twin}");
        }
    }
}

#[test]
fn a_system_clock_that_stays_behind_the_journal_is_followed_after_an_hour() {
    let mut clock = GatewayClock::new(START, 0);
    assert!(clock.resume(START + DAY, START, 0));
    assert_eq!(clock.read(START + MINUTE, MINUTE), START + DAY + MINUTE);
    assert_eq!(clock.take_jump(), None);
    assert_eq!(clock.read(START + HOUR, HOUR), START + HOUR);
    assert_eq!(clock.take_jump(), Some(-DAY));
}

#[test]
fn two_devices_go_on_together_through_a_boot_at_a_wrong_time() {
    const OTHER: &str = "{ topic = 'u', field = 'y', time = 'at' }";
    let watch = format!("watch = ['y', {OTHER}]");
    let sum = format!("horizon = 1\nadd = [{OTHER}]");
    let orders = [["t", "u"], ["u", "t"]];
    for (boot, topics) in BOOTS.iter().flat_map(|boot| orders.map(|one| (boot, one))) {
        for model in [&watch, &sum] {
            let mut gateway = Gateway::new("horizon = 1", "", MINUTE);
            let target = if *model == sum { "target = 'y'" } else { "" };
            gateway.rig = Rig::new(&format!("topic = 't'\ntime = 'at'\n{target}\n{model}"));
            let run = |gateway: &mut Gateway, minutes| {
                for _ in 0..minutes {
                    for topic in topics {
                        let y = freezer(-18.0)(gateway.time);
                        let reading = json!({"y": y, "at": timestamp(gateway.time)});
                        gateway.rig.send(topic, reading);
                        gateway.wait(1000);
                    }
                    gateway.wait(MINUTE);
                }
            };
            run(&mut gateway, 50);
            gateway.reboot(9 * HOUR, *boot);
            run(&mut gateway, 20);
            gateway.set_error(0);
            run(&mut gateway, 30);
            assert_eq!(gateway.rig.alarms(), [], "{topics:?}");
            let sums = gateway.rig.predictions().len();
            assert!(*model == watch || sums >= 97, "{topics:?}: {sums}");
        }
    }
}
