//! The SVG of `--svg`: actual against predicted over the whole table, and over its end in detail.

use std::collections::VecDeque;
use std::path::Path;

use angd_core::config::Model;
use angd_core::model::InputResponse;
use angd_core::time::{DAY, Micros, timestamp};
use anyhow::Context;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::out::failure;
use super::pairing::{PairedValue, SettledPrediction};
use super::report::{figure, is_at_horizon, title};
use super::responses;

/// The overview has 400 to 800 points, each the mean of an equal number of predictions.
const OVERVIEW_POINTS: usize = 800;
const DETAIL_POINTS: usize = 250;
/// Beyond this, the height of an axis may not be a number.
const LARGEST: f64 = 1e150;
pub const ACTUAL: RGBColor = RGBColor(40, 40, 40);
pub const PREDICTED: RGBColor = RGBColor(0, 114, 178);

/// The position on the x axis, the actual value, the prediction and its two bounds, each as a sum and a
/// count.
#[derive(Clone, Copy, Default)]
struct PlotPoint([(f64, f64); 5]);

impl PlotPoint {
    fn merge(mut self, other: &Self) -> Self {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            *ours = (ours.0 + theirs.0, ours.1 + theirs.1);
        }
        self
    }

    fn mean(&self, index: usize) -> Option<f64> {
        Some(self.0[index].0 / self.0[index].1).filter(|mean| mean.abs() < LARGEST)
    }
}

pub struct SvgChart<'p> {
    path: &'p Path,
    timed: bool,
    overview: Vec<PlotPoint>,
    /// Predictions in each point of the overview.
    merged: f64,
    detail: VecDeque<PlotPoint>,
}

impl<'p> SvgChart<'p> {
    pub fn new(path: &'p Path, timed: bool) -> Self {
        Self {
            path,
            timed,
            overview: Vec::new(),
            merged: 1.0,
            detail: VecDeque::new(),
        }
    }

    pub fn add(&mut self, entry: &SettledPrediction, model: &Model) {
        let (actual, predicted, bounds) = match &entry.outcome {
            _ if !is_at_horizon(entry, model) => return,
            PairedValue::Number(number) => {
                let actual = number.shown_actual(model);
                (actual, Some(number.predicted), number.bounds)
            }
            PairedValue::Class(class, _) => {
                let index = |name: &String| {
                    Some(class.probabilities.iter().position(|p| p.0 == *name)? as f64)
                };
                let actual = class.observed.as_ref().and_then(index);
                (actual, index(&class.value), None)
            }
            PairedValue::Themes(themes) => (None, Some(themes.theme as f64), None),
        };
        let place = across(entry.row, entry.time, self.timed);
        let [lower, upper] = [0, 1].map(|side| bounds.map(|bounds| bounds[side]));
        let values = [Some(place), actual, predicted, lower, upper];
        let point = PlotPoint(values.map(|value| value.map_or((0.0, 0.0), |value| (value, 1.0))));

        if self.detail.len() == DETAIL_POINTS {
            self.detail.pop_front();
        }
        self.detail.push_back(point);
        match self.overview.last_mut() {
            Some(last) if last.0[0].1 < self.merged => *last = last.merge(&point),
            _ => self.overview.push(point),
        }
        if self.overview.len() > OVERVIEW_POINTS {
            let pairs = self.overview.chunks(2);
            self.overview = pairs
                .map(|pair| pair.iter().fold(PlotPoint::default(), PlotPoint::merge))
                .collect();
            self.merged *= 2.0;
        }
    }

    pub fn draw(mut self, model: &Model, inputs: &[InputResponse]) -> anyhow::Result<()> {
        page(self.path, 2 + responses::panel_count(inputs), |panels| {
            responses::draw(&panels[2..], inputs)?;
            let mut caption = title(model);
            if self.merged > 1.0 {
                caption += &format!(" (each point is the mean of {})", self.merged);
            }
            panel(&panels[0], &caption, &self.overview, self.timed)?;
            let caption = format!("The last {} predictions", self.detail.len());
            let detail = self.detail.make_contiguous();
            panel(&panels[1], &caption, detail, self.timed)
        })
    }
}

/// Where a row is on the x axis.
pub fn across(row: u64, time: Micros, timed: bool) -> f64 {
    if timed { time as f64 } else { row as f64 }
}

pub type Panel<'s> = DrawingArea<SVGBackend<'s>, Shift>;

/// Writes an SVG with `panels` panels, one below the other.
pub fn page(
    path: &Path,
    panels: usize,
    draw: impl FnOnce(&[Panel]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut svg = String::new();
    {
        let page =
            SVGBackend::with_string(&mut svg, (1200, 380 * panels as u32)).into_drawing_area();
        page.fill(&WHITE)?;
        draw(&page.split_evenly((panels, 1)))?;
        page.present()?;
    }
    std::fs::write(path, svg).with_context(|| failure(path))
}

/// A range that holds these values with a margin, and is never empty.
pub fn range(values: impl Iterator<Item = f64>, margin: f64) -> std::ops::Range<f64> {
    let ends = values.map(|value| (value, value));
    let ends = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (low, high) = ends.unwrap_or_default();
    let pad = match high - low {
        width if width > 1e-9 * high.abs().max(1e-100) => margin * width,
        _ => (1e-6 * high.abs()).max(1.0),
    };
    low - pad..high + pad
}

/// Draws the axes that hold these points.
pub fn axes<'a, 's>(
    area: &'a Panel<'s>,
    caption: &str,
    points: impl Iterator<Item = (f64, f64)> + Clone,
    timed: bool,
) -> anyhow::Result<ChartContext<'a, SVGBackend<'s>, Cartesian2d<RangedCoordf64, RangedCoordf64>>> {
    let points = points.filter(|(_, y)| y.abs() < LARGEST);
    let across = range(points.clone().map(|(x, _)| x), 0.0);
    let up = range(points.map(|(_, y)| y), 0.05);
    // The legend stands above the lines.
    let up = up.start..up.end + 0.3 * (up.end - up.start);
    let format = match across.end - across.start {
        span if span > (60 * DAY) as f64 => "%F",
        span if span > (DAY / 24) as f64 => "%F %R",
        _ => "%F %T",
    };
    let place = |x: &f64| match timed {
        true => timestamp(*x as Micros).strftime(format).to_string(),
        false => format!("{x:.0}"),
    };
    let height = |y: &f64| match up.end - up.start {
        1e-3..1e7 => ((y * 1e6).round() / 1e6 + 0.0).to_string(),
        _ => figure(*y),
    };
    let mut chart = ChartBuilder::on(area)
        .caption(caption, ("sans-serif", 20))
        .margin(12)
        .margin_right(60)
        .x_label_area_size(45)
        .y_label_area_size(75)
        .build_cartesian_2d(across, up.clone())?;
    (chart.configure_mesh().max_light_lines(0))
        .bold_line_style(BLACK.mix(0.08))
        .label_style(("sans-serif", 15))
        .x_labels(7)
        .x_label_formatter(&place)
        .y_label_formatter(&height)
        .x_desc(if timed { "time (UTC)" } else { "row" })
        .draw()?;
    Ok(chart)
}

fn panel(area: &Panel, caption: &str, points: &[PlotPoint], timed: bool) -> anyhow::Result<()> {
    let series = |index| points.iter().map(move |p| p.mean(0).zip(p.mean(index)));
    let mut chart = axes(area, caption, (1..5).flat_map(series).flatten(), timed)?;
    let [lower, upper] = [3, 4].map(|index| series(index).flatten());
    let band: Vec<_> = lower.chain(upper.rev()).collect();
    let shade = PREDICTED.mix(0.18).filled();
    if !band.is_empty() {
        let drawn = chart.draw_series([Polygon::new(band, shade)])?;
        let key = move |(x, y)| Rectangle::new([(x, y - 5), (x + 20, y + 5)], shade);
        drawn.label("90% interval").legend(key);
    }
    for (index, name, colour) in [(1, "actual", ACTUAL), (2, "predicted", PREDICTED)] {
        let values: Vec<_> = series(index).collect();
        let unbroken = values.split(Option::is_none).filter(|run| !run.is_empty());
        let lines = unbroken
            .map(|run| PathElement::new(Vec::from_iter(run.iter().flatten().copied()), colour));
        (chart.draw_series(lines)?.label(name))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour));
    }
    (chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft))
    .label_font(("sans-serif", 15))
    .background_style(WHITE.mix(0.85))
    .draw()?;
    Ok(())
}
