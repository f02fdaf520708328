//! Park and Lee's three benchmarks as plain matrices: two generated, one read from a file.

use std::f64::consts::PI;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use angd_core::fault::printable;
use angd_math::random::Random;
use anyhow::{Context, Result, bail, ensure};

/// Where to get the road data, which angd does not ship.
pub const ROAD_SOURCE: &str = "download \"3D Road Network (North Jutland, Denmark)\" from \
    https://archive.ics.uci.edu/dataset/246, unzip it, and pass --data 3D_spatial_network.txt";

/// Unscaled samples.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    /// Values in a row of `x`.
    pub inputs: usize,
    /// One row for each sample.
    pub x: Vec<f64>,
    /// For each sample, its label or the index of its class.
    pub y: Vec<f64>,
}

impl Samples {
    fn collect<const N: usize>(samples: impl IntoIterator<Item = ([f64; N], f64)>) -> Self {
        let (rows, y): (Vec<[f64; N]>, _) = samples.into_iter().unzip();
        Self {
            inputs: N,
            x: rows.into_flattened(),
            y,
        }
    }

    pub fn len(&self) -> usize {
        self.y.len()
    }

    pub fn is_empty(&self) -> bool {
        self.y.is_empty()
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.x[index * self.inputs..][..self.inputs]
    }

    pub fn label_variance(&self) -> f64 {
        let count = self.len() as f64;
        let mean = self.y.iter().sum::<f64>() / count;
        self.y.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / count
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DataSet {
    pub train: Samples,
    pub test: Samples,
}

/// The next value of the series of equation 24, from the four before it, oldest first.
pub fn mackey_glass() -> DataSet {
    const A: f64 = 0.2;
    const B: f64 = 0.1;
    const DELAY: usize = 30;
    /// x(τ) up to τ = 0, which the paper does not give.
    const HISTORY: f64 = 1.2;
    const LAGS: usize = 4;
    const TRAIN: Range<usize> = 1_001..11_001;
    const TEST: Range<usize> = 11_101..12_101;

    let mut series = vec![HISTORY];
    for tau in 0..TEST.end + LAGS {
        let delayed: f64 = series[tau.saturating_sub(DELAY)];
        // Plain products, because chaos magnifies any platform's own rounding in `powi`.
        let fifth = delayed * delayed * delayed * delayed * delayed;
        series.push((1.0 - B) * series[tau] + A * delayed / (1.0 + fifth * fifth));
    }
    let samples = |starts: Range<usize>| {
        Samples::collect::<LAGS>(
            starts.map(|tau| (std::array::from_fn(|i| series[tau + i]), series[tau + LAGS])),
        )
    };
    DataSet {
        train: samples(TRAIN),
        test: samples(TEST),
    }
}

/// Two interleaved spirals of two turns, with the classes 0 and 1 alternating. The paper gives no
/// generator; this one's test classes overlap about as much as those in its figure 4.
pub fn spiral(seed: u64) -> DataSet {
    let mut random = Random::new(seed);
    let mut samples = |per_class: usize, noise: f64| {
        Samples::collect((0..2 * per_class).map(|index| {
            let class = (index % 2) as f64;
            let radius = 0.1 + 0.9 * random.uniform();
            let (sin, cos) = (4.0 * PI * radius + PI * class).sin_cos();
            let point = [cos, sin].map(|side| radius * side + noise * random.normal());
            (point, class)
        }))
    };
    DataSet {
        train: samples(100_000, 0.02),
        test: samples(1_000, 0.07),
    }
}

/// Altitude from longitude and latitude.
///
/// The file is the published one (no header; OSM id, longitude, latitude, altitude), of which the
/// first 300,000 rows train, or a half of it (a header and no id), of which the first 150,000 do.
pub fn road(path: &Path) -> Result<DataSet> {
    let name = printable(&path.to_string_lossy(), 200);
    let file = File::open(path).with_context(|| format!("cannot open {name}; {ROAD_SOURCE}"))?;
    read_road(file).with_context(|| format!("{name} is not the road data; {ROAD_SOURCE}"))
}

fn read_road(file: impl Read) -> Result<DataSet> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .trim(csv::Trim::All)
        .from_reader(file);
    let mut records = reader.records().peekable();
    let (first_column, train_rows) = match records.peek() {
        None => bail!("it is empty"),
        Some(Err(error)) => bail!("{error}"),
        Some(Ok(first)) if first.len() == 4 => (1, 300_000),
        Some(Ok(first)) if first.len() == 3 => (0, 150_000),
        Some(Ok(first)) => bail!("line 1 has {} columns, not 4 or 3", first.len()),
    };
    records.next_if(|first| {
        (first.as_ref()).is_ok_and(|cells| cells.iter().all(|cell| cell.parse::<f64>().is_err()))
    });

    let mut rows = Vec::new();
    for record in records {
        let record = record?;
        let number = |column: usize| {
            let cell = &record[first_column + column];
            let value = cell.parse().ok().filter(|value: &f64| value.is_finite());
            value.with_context(|| {
                let line = record.position().map_or(0, csv::Position::line);
                format!("line {line}: \"{}\" is not a number", printable(cell, 40))
            })
        };
        rows.push(([number(0)?, number(1)?], number(2)?));
    }
    ensure!(
        rows.len() > train_rows,
        "it has {} rows, and needs {train_rows} to train on and more to test",
        rows.len()
    );
    let test = Samples::collect(rows.split_off(train_rows));
    let train = Samples::collect(rows);
    ensure!(train.label_variance() > 0.0, "its altitude never changes");
    Ok(DataSet { train, test })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mackey_glass_has_the_papers_sizes_and_obeys_its_equation() {
        let DataSet { train, test } = mackey_glass();
        assert_eq!((train.len(), test.len(), train.inputs), (10_000, 1_000, 4));
        assert_eq!(train.row(1)[3], train.y[0]);
        for tau in 31..train.len() {
            let delayed = train.y[tau - 31];
            let next = 0.9 * train.y[tau - 1] + 0.2 * delayed / (1.0 + delayed.powf(10.0));
            assert!((train.y[tau] - next).abs() < 1e-12);
        }
    }

    #[test]
    fn the_spirals_training_classes_lie_apart_and_its_test_classes_overlap() {
        let share_nearest_own_arm = |samples: &Samples| {
            let on_arm = (0..samples.len()).filter(|&i| {
                let (x, y) = (samples.row(i)[0], samples.row(i)[1]);
                (y.atan2(x) - 4.0 * PI * x.hypot(y) - PI * samples.y[i]).cos() > 0.0
            });
            on_arm.count() as f64 / samples.len() as f64
        };
        let DataSet { train, test } = spiral(1);
        assert_eq!((train.len(), test.len()), (200_000, 2_000));
        assert!(share_nearest_own_arm(&train) > 0.999);
        assert!((0.88..0.94).contains(&share_nearest_own_arm(&test)));
        assert_ne!(spiral(2).test, test);
    }

    #[test]
    fn both_forms_of_the_road_file_load() {
        let published: String = (0..300_002).map(|i| format!("7,9.5,56.5,{i}\n")).collect();
        let half: String = (0..150_002).map(|i| format!("9.5,56.5,{i}\r\n")).collect();
        for (text, rows) in [
            (published, 300_000.0),
            (format!("lon,lat,altitude\r\n{half}"), 150_000.0),
        ] {
            let DataSet { train, test } = read_road(text.as_bytes()).unwrap();
            assert_eq!((train.row(0), train.y[0]), (&[9.5, 56.5][..], 0.0));
            assert_eq!(test.y, [rows, rows + 1.0]);
        }
    }

    #[test]
    fn a_wrong_road_file_is_refused_with_the_place() {
        for (text, complaint) in [
            ("", "empty"),
            ("1;2;3\n", "line 1 has 1 columns"),
            ("1,2,3,4\n1,2,NaN,4\n", "line 2: \"NaN\""),
            ("1,2,3,4\n1,2,3\n", "line: 2"),
            ("lon,lat,altitude\n1,2,3\n", "1 rows, and needs 150000"),
        ] {
            let error = read_road(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
