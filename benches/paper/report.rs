//! The results as Markdown tables.

use angd_math::Method;

use crate::study::{DEFAULT_LEARNERS, Entry, Study, TUNED_ADAM};
use crate::train::{Point, Run};

/// Three significant digits.
pub fn number(value: f64) -> String {
    if value.is_infinite() {
        "diverged".into()
    } else if value.abs() < 0.01 && value != 0.0 {
        format!("{value:.2e}")
    } else {
        let decimals = 2.0 - value.abs().max(0.01).log10().floor();
        format!("{value:.*}", decimals as usize)
    }
}

/// The median, and the range if there is one.
pub fn spread(values: impl IntoIterator<Item = f64>) -> String {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values[..] {
        [] => "none".into(),
        [least, .., most] if least != most => {
            format!(
                "{} ({} to {})",
                number(values[values.len() / 2]),
                number(least),
                number(most)
            )
        }
        [only, ..] => number(only),
    }
}

/// The spread of something at the end of each run.
pub fn at_end(entry: &Entry, value: impl Fn(&Point) -> f64) -> String {
    spread(
        entry
            .runs
            .iter()
            .map(|run| run.end().map_or(f64::INFINITY, &value)),
    )
}

pub fn markdown(title: &str, note: &str, header: &[&str], rows: &[Vec<String>]) -> String {
    let line = |cells: String| format!("| {cells} |\n");
    let (rule, header) = (vec!["---"; header.len()].join(" | "), header.join(" | "));
    let rows: String = rows.iter().map(|row| line(row.join(" | "))).collect();
    format!(
        "\n### {title}\n\n{note}\n\n{}{}{rows}",
        line(header),
        line(rule)
    )
}

/// One of the paper's tables, with its figures beside ours.
pub fn table(study: &Study) -> String {
    let task = study.task;
    let mut header = vec![
        "Method",
        "Batch",
        "Step",
        "Epochs",
        "ms per epoch",
        "Training error",
        "Test error",
    ];
    header.extend(task.accuracies.map(|_| "Test, % right"));
    header.push("Paper: epochs; ms; training; test");
    let row = |entry: &Entry| {
        let settings = &entry.settings;
        let rate = settings.tuning.and_then(|tuning| tuning.rate);
        let mut row = vec![
            entry.label.clone(),
            settings.batch.to_string(),
            rate.map_or(String::new(), |rate| format!("{rate:.0e}")),
            settings.epochs.to_string(),
            spread(entry.runs.iter().map(|run| 1e3 * run.seconds_per_epoch)),
            at_end(entry, |point| point.train),
            at_end(entry, |point| point.test),
        ];
        let ends = entry.runs.iter().zip(&study.data);
        let accuracies =
            ends.filter_map(|(run, data)| Some(data.accuracy(&run.network(&settings.shape)?)));
        row.extend(task.accuracies.map(|_| spread(accuracies)));
        row.push(entry.column.map_or(String::new(), |index| {
            let paper = &task.columns[index];
            let figures = [1e3 * paper.seconds_per_epoch, paper.train, paper.test].map(number);
            let right = task
                .accuracies
                .map_or(String::new(), |all| format!("; {}%", all[index]));
            format!("{}; {}{right}", paper.epochs, figures.join("; "))
        }));
        row
    };
    let sweep = study
        .sweep
        .iter()
        .map(|&(rate, error)| format!("{} at {rate:.0e}", number(error)));
    let note = format!(
        "{} parameters, {} training samples; the error is the {}. Adam's sweep, on the first seed after {} epochs: {}.",
        task.shape().parameters(),
        study.data[0].train.len(),
        task.measure,
        task.race.0,
        sweep.collect::<Vec<_>>().join(", "),
    );
    markdown(
        task.title,
        &note,
        &header,
        &study.entries.iter().map(row).collect::<Vec<_>>(),
    )
}

/// The spread over the seeds of a comparison between two entries' runs.
fn paired(a: &Entry, b: &Entry, compare: impl Fn(&Run, &Run) -> Option<f64>) -> String {
    spread(
        a.runs
            .iter()
            .zip(&b.runs)
            .filter_map(|(a, b)| compare(a, b)),
    )
}

/// How many times the epochs of `b` that `a` needs, to the lowest error that both reach.
fn epochs_ratio(a: &Run, b: &Run) -> Option<f64> {
    let lowest = |run: &Run| run.curve.iter().map(|point| point.train).reduce(f64::min);
    let error = lowest(a)?.max(lowest(b)?);
    Some(a.reaches(error)?.epochs / b.reaches(error)?.epochs)
}

/// What the paper claims for mini-batch ANG.
pub fn claims(studies: &[Study]) -> String {
    let header = [
        "Task",
        "Online ANG's time per epoch",
        "Paper",
        "Gradient descent's training error",
        "Paper",
        "Adam's epochs, the paper's α",
        "Adam's epochs, tuned",
    ];
    let row = |study: &Study| {
        let [sgd, online, proposed, adam] = [
            Method::Sgd,
            Method::AngOnline,
            Method::AngPaper,
            Method::Adam,
        ]
        .map(|method| study.entry(method.name()));
        let [their_sgd, their_online, theirs, ..] = &study.task.columns;
        vec![
            study.task.name.into(),
            paired(online, proposed, |a, b| {
                Some(a.seconds_per_epoch / b.seconds_per_epoch)
            }),
            number(their_online.seconds_per_epoch / theirs.seconds_per_epoch),
            paired(sgd, proposed, |a, b| Some(a.end()?.train / b.end()?.train)),
            number(their_sgd.train / theirs.train),
            paired(adam, proposed, epochs_ratio),
            paired(study.entry(TUNED_ADAM), proposed, epochs_ratio),
        ]
    };
    let note = "Each figure is a multiple of `ang-paper`'s. Epochs are counted to the lowest training error that both reach; the paper has about 10.";
    markdown(
        "The paper's claims",
        note,
        &header,
        &studies.iter().map(row).collect::<Vec<_>>(),
    )
}

/// The time for the default learner to reach tuned Adam's final training error.
pub fn race(studies: &[Study]) -> String {
    let header = [
        "Task",
        "Learner",
        "Adam's epochs",
        "Its error",
        "Its seconds",
        "Seeds that reach it",
        "Seconds to reach it",
        "Times sooner",
        "Target",
    ];
    let row = |study: &Study, label: &str| {
        let (rival, ours) = (&study.rival, study.entry(label));
        let pairs = rival.runs.iter().zip(&ours.runs);
        let reached = pairs
            .filter(|(adam, ours)| ours.reaches(adam.error()).is_some())
            .count();
        vec![
            study.task.name.into(),
            label.into(),
            study.task.race.0.to_string(),
            at_end(rival, |point| point.train),
            at_end(rival, |point| point.seconds),
            format!(
                "{reached} of {} in {} epochs",
                ours.runs.len(),
                ours.settings.epochs
            ),
            paired(rival, ours, |adam, ours| {
                Some(ours.reaches(adam.error())?.seconds)
            }),
            paired(rival, ours, |adam, ours| {
                Some(adam.end()?.seconds / ours.reaches(adam.error())?.seconds)
            }),
            study.task.race.1.to_string(),
        ]
    };
    let note = format!("Against `{TUNED_ADAM}`, seed by seed, in thread CPU time.");
    let rows = studies
        .iter()
        .flat_map(|study| DEFAULT_LEARNERS.map(|(label, _)| row(study, label)));
    markdown(
        "Time to tuned Adam's training error",
        &note,
        &header,
        &rows.collect::<Vec<_>>(),
    )
}
