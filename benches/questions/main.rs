//! What a question costs beside a step, and what a member of a sum costs beside a reading. Each is a ratio in one run.

use std::hint::black_box;
use std::time::{Duration, Instant};

use angd_core::engine::rig::*;
use anyhow::{Result, ensure};

/// An answer may take this many times a step.
const MAX_ANSWER_STEPS: f64 = 2.0;
const METERS: usize = 2000;

/// This thread's own time, which other programs do not add to.
fn cpu() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn timed<T>(spent: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = cpu();
    let done = black_box(work());
    *spent += cpu() - started;
    done
}

/// The mean times of a step and of an answer, both as JSON, in the last two of ten weeks.
fn curve(inputs: usize) -> Result<[f64; 2]> {
    const STEP: Micros = 30 * MINUTE;
    const STEPS: usize = 70 * 48;
    const TIMED: usize = 14 * 48;
    let input = |index| format!("{{ topic = 'w', field = 'x{index}', time = 't', ahead = true }}");
    let list = Vec::from_iter((0..inputs).map(input)).join(", ");
    let mut rig = Rig::new(&format!(
        "topic = 't'\nhorizon = '48h'\nstep = '30m'\ncurve = true\ninputs = [{list}]"
    ));
    let mut random = Random::new(1);
    let weather = Vec::from_iter((0..inputs).map(|_| wander(&mut random, STEPS + 200, 50.0)));
    let [mut steps, mut answers] = [Duration::ZERO; 2];
    for index in 0..STEPS {
        let times = Vec::from_iter((0..150).map(|later| (rig.now + later * STEP) / SECOND));
        if index % 48 == 0 && inputs > 0 {
            let mut message = json!({ "t": times });
            for (input, values) in weather.iter().enumerate() {
                message[format!("x{input}")] = json!(values[index..][..150]);
            }
            rig.send("w", message);
        }
        if index == STEPS - TIMED {
            [steps, answers] = [Duration::ZERO; 2];
        }
        let load = office(rig.now) + weather.iter().map(|values| values[index]).sum::<f64>();
        timed(&mut steps, || rig.send("t", load));
        if index >= STEPS - TIMED {
            let plan = json!({ "inputs": { "x0": [[times[10], 1.0], [times[20], 1.0]] } });
            let question = if inputs > 0 {
                plan.to_string()
            } else {
                String::new()
            };
            let ask = || rig.engine.what_if("m", "", &question, rig.now);
            let answer = timed(&mut answers, || {
                ask().map(|answer| answer.map(|one| one.to_json()))
            });
            ensure!(matches!(answer, Some(Ok(_))), "no answer: {answer:?}");
        }
        rig.output.predictions.clear();
        rig.wait(STEP);
    }
    Ok([steps, answers].map(|spent| spent.as_secs_f64() * 1e6 / TIMED as f64))
}

/// The mean time of a meter's reading, over a day of quarter hours.
fn meters(settings: &str) -> f64 {
    let mut rig = Rig::new(&format!(
        "topic = 'meter/+'\ntarget = 'kw'\ntime = 't'\n{settings}"
    ));
    let (mut random, mut spent) = (Random::new(1), Duration::ZERO);
    for _ in 0..96 {
        for meter in 0..METERS {
            let reading = json!({ "t": rig.now / SECOND, "kw": daily(rig.now) + random.normal() });
            let (topic, payload) = (format!("meter/{meter}"), reading.to_string());
            timed(&mut spent, || rig.send(&topic, payload));
        }
        rig.output.predictions.clear();
        rig.wait(15 * MINUTE);
    }
    spent.as_secs_f64() * 1e6 / (96 * METERS) as f64
}

fn main() -> Result<()> {
    let (started, mut is_met) = (Instant::now(), true);
    println!(
        "| A curve of 96 steps | A step, µs | An answer, µs | Ratio |\n| --- | ---: | ---: | ---: |"
    );
    for inputs in [0, 1, 2, 4] {
        let [step, answer] = curve(inputs)?;
        println!(
            "| Inputs ahead: {inputs} | {step:.0} | {answer:.0} | {:.2} |",
            answer / step
        );
        is_met &= answer <= MAX_ANSWER_STEPS * step;
    }
    let sum = meters("horizon = '24h'\nstep = '15m'\ncurve = true\nsum = true");
    let watch = meters("watch = true");
    println!(
        "\nA reading of one of {METERS} meters takes {sum:.1} µs in a sum, and {watch:.1} µs in a watch of its own."
    );
    println!("This took {:.0?}.", started.elapsed());
    ensure!(
        is_met,
        "an answer takes over {MAX_ANSWER_STEPS} times a step"
    );
    ensure!(sum <= watch, "a member of a sum costs more than a watch");
    Ok(())
}
