//! Learning curves and decision boundaries, as SVG. Each shows its optimizer's median run.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use crate::report::number;
use crate::study::Study;
use crate::task::margin;
use crate::train::Point;

type Axis = fn(&Point) -> f64;

const FONT: &str = "sans-serif";
const COLOURS: [RGBColor; 12] = [
    RGBColor(127, 127, 127),
    RGBColor(44, 160, 44),
    RGBColor(214, 39, 40),
    RGBColor(255, 127, 14),
    RGBColor(140, 86, 75),
    RGBColor(188, 189, 34),
    RGBColor(31, 119, 180),
    RGBColor(23, 190, 207),
    RGBColor(148, 103, 189),
    RGBColor(0, 0, 0),
    RGBColor(227, 119, 194),
    RGBColor(0, 80, 60),
];

/// The training error against epochs and against time.
pub fn curves(study: &Study, path: &Path) -> Result<()> {
    let root = SVGBackend::new(path, (1100, 440)).into_drawing_area();
    root.fill(&WHITE)?;
    let (panels, legend) = root.split_horizontally(940);
    // A method keeps its colour in every plot, and the retries come last.
    let mut entries: Vec<_> = study.entries.iter().collect();
    entries.sort_by_key(|entry| (entry.label.contains('η'), entry.label == "SFO"));
    let curves: Vec<_> = entries
        .iter()
        .map(|entry| &entry.runs[entry.typical()].curve)
        .collect();
    let span = |value: Axis| {
        let values = curves
            .iter()
            .copied()
            .flatten()
            .map(value)
            .filter(|&value| value > 0.0);
        values.clone().fold(f64::MAX, f64::min) / 1.1..values.fold(0.0, f64::max) * 1.1
    };
    let errors = span(|point| point.train);
    let ticks = if errors.end < 10.0 * errors.start {
        20
    } else {
        10
    };
    let axes: [(_, Axis); 2] = [
        ("epochs", |point| point.epochs),
        ("CPU seconds", |point| point.seconds),
    ];
    for (panel, (name, x)) in panels.split_evenly((1, 2)).iter().zip(axes) {
        let mut chart = ChartBuilder::on(panel)
            .caption(
                format!("{}: training error against {name}", study.task.name),
                (FONT, 18),
            )
            .margin(10)
            .x_label_area_size(40)
            .y_label_area_size(64)
            .build_cartesian_2d(span(x).log_scale(), errors.clone().log_scale())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style((FONT, 14))
            .x_desc(name)
            .y_desc(study.task.measure)
            .y_labels(ticks)
            .x_label_formatter(&tick)
            .y_label_formatter(&tick)
            .draw()?;
        for (curve, colour) in curves.iter().zip(COLOURS.iter().cycle()) {
            let points = curve
                .iter()
                .map(|point| (x(point), point.train.max(errors.start)));
            chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
        }
    }
    for ((entry, colour), y) in entries
        .iter()
        .zip(COLOURS.iter().cycle())
        .zip((50..).step_by(24))
    {
        legend.draw(&PathElement::new(
            [(0, y + 5), (24, y + 5)],
            colour.stroke_width(3),
        ))?;
        legend.draw(&Text::new(entry.label.as_str(), (30, y), (FONT, 15)))?;
    }
    Ok(root.present()?)
}

fn tick(value: &f64) -> String {
    if *value < 0.01 {
        format!("{value:.0e}")
    } else {
        format!("{}", *value as f32)
    }
}

/// Where each trained network says class 1, under some test samples.
pub fn boundaries(study: &Study, path: &Path) -> Result<()> {
    const CELLS: usize = 100;
    /// Half the width of a panel, in standard deviations of the inputs.
    const REACH: f64 = 2.7;
    const SAMPLES: usize = 160;
    const ACROSS: usize = 5;

    let down = study.entries.len().div_ceil(ACROSS);
    let root = SVGBackend::new(path, (220 * ACROSS as u32, 240 * down as u32)).into_drawing_area();
    root.fill(&WHITE)?;
    for (panel, entry) in root.split_evenly((down, ACROSS)).iter().zip(&study.entries) {
        let (run, data) = (&entry.runs[entry.typical()], &study.data[entry.typical()]);
        let network = run.network(&entry.settings.shape);
        let score = network.as_ref().map_or("diverged".into(), |network| {
            number(data.accuracy(network)) + "%"
        });
        let mut chart = ChartBuilder::on(panel)
            .caption(format!("{}: {score}", entry.label), (FONT, 16))
            .margin(8)
            .build_cartesian_2d(-REACH..REACH, -REACH..REACH)?;
        let Some(network) = network else { continue };
        let at = |cell: f64| REACH * (2.0 * cell / CELLS as f64 - 1.0);
        for row in (0..CELLS).map(|row| row as f64) {
            let second = |column: &f64| margin(&network, &[at(column + 0.5), at(row + 0.5)]) > 0.0;
            let columns: Vec<f64> = (0..CELLS).map(|column| column as f64).collect();
            let stretches = columns
                .chunk_by(|a, b| second(a) == second(b))
                .filter(|cells| second(&cells[0]));
            chart.draw_series(stretches.map(|cells| {
                let corners = [
                    (at(cells[0]), at(row)),
                    (at(cells[0] + cells.len() as f64), at(row + 1.0)),
                ];
                Rectangle::new(corners, RGBColor(253, 219, 180).filled())
            }))?;
        }
        chart.draw_series((0..SAMPLES).map(|i| {
            let x = data.test.row(i);
            let colour = if data.test.y[i] == 1.0 {
                COLOURS[2]
            } else {
                COLOURS[6]
            };
            Circle::new((x[0], x[1]), 2, colour.filled())
        }))?;
    }
    Ok(root.present()?)
}
