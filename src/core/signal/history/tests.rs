use super::*;
use crate::time::{DAY, HOUR, MINUTE, Micros};

/// Steps of five minutes, in which the target is the number of the hour and the input its negative.
fn filled(days: i64) -> History {
    let mut history = History::new(Granularity::Steps(5 * MINUTE));
    for minute in 1..=days * 24 * 60 {
        let hour = ((minute - 1) / 60) as f64;
        let cells = [Cell::number(hour), Cell::number(-hour)];
        history.record_part(minute * MINUTE, &cells);
        if minute % 5 == 0 {
            history.record(minute * MINUTE, &cells);
        }
    }
    history
}

fn column(history: &History, column: usize) -> Vec<(Micros, f64)> {
    let row = |row| (history.time(row), history.cell(row, column).value);
    history.rows().map(row).collect()
}

const BOTH: [(Option<usize>, Option<Micros>); 2] = [(Some(0), None), (Some(1), None)];

#[test]
fn a_longer_step_reaches_back_400_days_without_a_seam() {
    let mut history = filled(410);
    history.rearrange(Granularity::Steps(HOUR), &BOTH);
    let hours = column(&history, 0);
    assert!(hours.len() >= 400 * 24);
    let expected =
        (410 * 24 - hours.len() as i64..410 * 24).map(|hour| ((hour + 1) * HOUR, hour as f64));
    assert_eq!(hours, expected.collect::<Vec<_>>());
}

#[test]
fn a_shorter_step_has_the_latest_parts_and_the_hours_before_them() {
    let mut history = filled(70);
    history.rearrange(Granularity::Steps(MINUTE), &BOTH);
    let minutes = column(&history, 1);
    assert!(minutes.len() as i64 * MINUTE > DAY);
    assert_eq!(minutes.last(), Some(&(70 * DAY, -1679.0)));
    let hours: Vec<_> = history.earlier_hours().collect();
    assert!(hours.len() > 54 * 24 && minutes[0].0 - hours[hours.len() - 1].0 < HOUR);
}

#[test]
fn columns_follow_their_sources() {
    let mut history = filled(1);
    let input = column(&history, 1);
    history.rearrange(
        Granularity::Steps(5 * MINUTE),
        &[(Some(0), None), (None, None), (Some(1), None)],
    );
    assert_eq!(column(&history, 2), input);
    assert!(!history.has_values(1));
}

#[test]
fn an_hourly_sensor_gives_its_readings_as_they_are_once_the_step_is_an_hour() {
    let mut history = filled(1);
    history.rearrange(Granularity::Steps(HOUR), &[(Some(0), Some(HOUR))]);
    assert_eq!(
        column(&history, 0)[1..3],
        [(2 * HOUR, 2.0), (3 * HOUR, 3.0)]
    );
}

#[test]
fn a_large_level_a_zero_and_a_word_come_back_as_they_were() {
    let mut history = History::new(Granularity::Samples);
    let word = Cell {
        value: 0.0,
        indicator: Some(3),
    };
    let rows = [
        [123_456_720.5, 5000.25].map(Cell::number),
        [Cell::number(123_456_723.0), word],
    ];
    rows.iter().for_each(|cells| history.record(0, cells));
    assert_eq!(
        [0, 1].map(|row| [0, 1].map(|column| history.cell(row, column))),
        rows
    );
}

#[test]
fn a_replay_takes_in_the_rows_that_come_meanwhile() {
    let mut history = History::new(Granularity::Samples);
    (0..3).for_each(|time| history.record(time, &[Cell::number(1.0)]));
    history.start_replay();
    assert_eq!(history.next_replayed(), Some(0));
    history.record(3, &[Cell::number(1.0)]);
    let rest: Vec<_> = std::iter::from_fn(|| history.next_replayed()).collect();
    assert!(rest == [1, 2, 3] && !history.is_replaying());
}
