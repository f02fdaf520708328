//! The hash that format 1 filed a model's state under. It covers every setting that learning
//! depends on, defaults included.

use angd_math::RobbinsMonro;

use crate::config::{Model, Task};
use crate::topic::fingerprint;

fn text(text: &str) -> String {
    format!("{}:{text}", text.len())
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.map(|item| item + ",").collect()
}

pub fn meaning(model: &Model) -> u64 {
    let mut lines = String::new();
    let mut line = |key: &str, value: &dyn std::fmt::Display| lines += &format!("{key}={value}\n");
    for source in model.sources() {
        line("topic", &text(source.topic.as_str()));
        line("field", &text(&source.field));
        line("counter", &source.counter);
        line("ahead", &source.ahead);
    }
    line("instance", &text(&model.instance.join("\n")));
    let task = &model.task;
    if let Task::Estimate { classes, step } = task {
        line("classes", &list(classes.iter().map(|class| text(class))));
        line("step", step);
    }
    match (task.clock_step(), task.steps_ahead()) {
        (Some(step), Some(ahead)) => {
            line("step", &step);
            line("steps", &ahead);
            line("curve", &task.has_curve());
        }
        (None, Some(ahead)) => line("readings", &ahead),
        _ => {}
    }
    task.themes().inspect(|count| line("themes", count));

    let (learning, tuning) = (&model.learning, &model.learning.tuning);
    line("batch", &learning.batch);
    line("window", &learning.window);
    line("seed", &learning.seed.cast_signed());
    if !task.is_text() {
        line("optimizer", &text(tuning.method.name()));
        let hidden = learning.hidden.iter().map(usize::to_string);
        line("hidden", &list(hidden));
        line("skip", &learning.skip);
        line("replay", &learning.replay);
        line("tracker", &learning.tracker);
    }
    for (key, number) in [
        ("rate", tuning.rate),
        ("prior", tuning.prior),
        ("tau", tuning.schedule.map(RobbinsMonro::tau)),
        ("kappa", tuning.schedule.map(RobbinsMonro::kappa)),
    ] {
        number.inspect(|number| line(key, &format!("{:x}", number.to_bits())));
    }
    fingerprint(&lines)
}
