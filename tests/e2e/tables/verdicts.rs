//! A backtest is judged against the best of the simple guesses, and says which that is.

use super::*;

const BY_CLOCK: &str = "--target heat --time time --horizon 6h --step 1h";

/// Sixty days, with each hour's value from `heat`, which gets the hour of the day and some noise.
fn days(heat: impl Fn(f64, f64) -> f64) -> Vec<Hour> {
    let (mut hours, mut random) = (greenhouse(60 * 24, 1), Random::new(7));
    for (index, hour) in hours.iter_mut().enumerate() {
        hour.heat = heat((index % 24) as f64, random.normal());
    }
    hours
}

#[track_caller]
fn assert_no_gain_over(run: &Run, guess: &str) {
    let verdict = run.stdout.lines().last().unwrap();
    let [_, error, baseline] = run.printed();
    assert!(
        verdict.contains(guess) && error > 0.9 * baseline,
        "{}",
        run.stdout
    );
}

#[test]
fn noise_is_judged_against_its_mean() {
    let run = backtest(table(&days(|_, noise| 20.0 + noise)), BY_CLOCK);
    assert_no_gain_over(&run, "takes the mean");
    assert!(!run.stdout.contains("less error"), "{}", run.stdout);
}

#[test]
fn a_day_that_repeats_is_judged_against_the_usual_day() {
    let sun = |hour: f64, noise| 10.0 * (hour * std::f64::consts::TAU / 24.0).sin() + noise;
    assert_no_gain_over(
        &backtest(table(&days(sun)), BY_CLOCK),
        "follows the usual day",
    );
}

#[test]
fn a_class_that_nothing_foretells_is_judged_against_the_commonest() {
    let hours = days(|_, noise| f64::from(noise > 0.7));
    let run = backtest(table(&hours), "--target heat --inputs sun --classes 0,1");
    assert_no_gain_over(&run, "takes the commonest class");
}

#[test]
fn the_verdict_follows_the_printed_errors() {
    let hours = table(&greenhouse(800, 2));
    let better = backtest(&hours, "--target heat --inputs sun --time time");
    assert!(
        better.stdout.contains("% less error than"),
        "{}",
        better.stdout
    );

    // A bare network that takes no steps to speak of cannot keep up with any guess.
    let mut config = tempfile::NamedTempFile::new().unwrap();
    let model = "model.m = { topic = 't', target = 'heat', inputs = 'sun', optimizer = 'sgd', \
        rate = 1e-12, tracker = false }";
    std::io::Write::write_all(&mut config, model.as_bytes()).unwrap();
    let worse = backtest(
        &hours,
        &format!("--config {} --time time", config.path().display()),
    );
    let [_, error, baseline] = worse.printed();
    assert!(
        error > 1.1 * baseline && worse.stdout.contains("Worse than"),
        "{}",
        worse.stdout
    );
}

#[test]
fn one_typo_does_not_spoil_the_score() {
    for options in [
        BY_CLOCK,
        "--target heat --inputs sun",
        "--target heat --horizon 1",
    ] {
        let mut hours = greenhouse(800, 3);
        let [_, error, baseline] = backtest(table(&hours), options).printed();
        hours[500].heat *= 100.0;
        let run = backtest(table(&hours), options);
        let [_, spoilt_error, spoilt_baseline] = run.printed();
        let near = |spoilt: f64, clean: f64| (spoilt / clean - 1.0).abs() < 0.1;
        assert!(
            near(spoilt_error, error) && near(spoilt_baseline, baseline),
            "{options}: {error} and {baseline} without it\n{}",
            run.stdout
        );
    }
}
