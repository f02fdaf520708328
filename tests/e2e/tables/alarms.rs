//! What `--watch` lists, writes and draws.

use super::*;

/// A tank whose level is high in rows 1,501 to 1,520.
fn tank() -> String {
    let row = |n: i64| {
        let level = (n as f64).sin()
            + if (1500..1520).contains(&n) {
                30.0
            } else {
                10.0
            };
        format!("{},{level:.2},{}\n", START / SECOND + 600 * n, n % 5)
    };
    std::iter::once("time,=level,other\n".to_owned())
        .chain((0..2000).map(row))
        .collect()
}

#[test]
fn each_row_has_its_alarm_and_the_report_and_the_chart_have_it_once() {
    for time in ["", " --time time"] {
        let run = backtest(
            tank(),
            &format!("--watch other,=level --svg chart.svg{time}"),
        );
        let rows = run.rows();
        assert_eq!(
            (rows.len(), rows[0].contains_key("time")),
            (2000, !time.is_empty())
        );
        let alarmed: Vec<_> = rows.iter().filter(|row| !row["alarm"].is_empty()).collect();
        let first = ["row", "alarm", "reason", "field"].map(|column| &*alarmed[0][column]);
        assert_eq!(first, ["1501", "1", "high", "'=level"]);
        // The fault lasts 20 rows. The alarm ends 12 normal readings later; or, with times, 48 readings after
        // the last window that the fault made abnormal. That gives 31 and 78 rows.
        assert!((20..100).contains(&alarmed.len()), "{}", alarmed.len());
        assert!(
            run.stdout.contains("\n1 alarm\n") && run.stdout.contains("It is usually 9 to 11"),
            "{}",
            run.stdout
        );
        let chart = fs::read_to_string(run.folder.path().join("chart.svg")).unwrap();
        assert!(chart.contains("=level") && chart.contains("opacity=\"0.2\""));
    }
}

#[test]
fn too_few_rows_are_not_reported_as_healthy() {
    let short: String = tank()
        .lines()
        .take(100)
        .flat_map(|line| [line, "\n"])
        .collect();
    assert!(backtest(short, "--watch other").stdout.contains("Too few"));
}
