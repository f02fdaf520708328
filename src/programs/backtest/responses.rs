//! How the target follows each input at the end of a backtest: lines for the report, and small charts for the SVG.

use angd_core::fault::printable;
use angd_core::model::InputResponse;
use plotters::prelude::*;

use super::chart::{PREDICTED, Panel, range};

/// The charts in one panel.
const PER_PANEL: usize = 4;

pub fn text(responses: &[InputResponse]) -> String {
    let lines = responses
        .iter()
        .map(|one| printable(&one.text, 400) + ".\n");
    responses
        .first()
        .map(|_| "\n".to_owned())
        .into_iter()
        .chain(lines)
        .collect()
}

fn charted(responses: &[InputResponse]) -> impl Iterator<Item = &InputResponse> + Clone {
    responses.iter().filter(|one| !one.points.is_empty())
}

pub fn panel_count(responses: &[InputResponse]) -> usize {
    charted(responses).count().div_ceil(PER_PANEL)
}

/// All have the same scale for the target, so that the steepest matters most.
pub fn draw(panels: &[Panel], responses: &[InputResponse]) -> anyhow::Result<()> {
    let targets = charted(responses).flat_map(|one| one.points.iter().map(|(_, target)| *target));
    let up = range(targets, 0.05);
    let areas = panels
        .iter()
        .flat_map(|panel| panel.split_evenly((1, PER_PANEL)));
    for (area, InputResponse { input, points, .. }) in areas.zip(charted(responses)) {
        // Words stand at 0, 1, 2 and so on.
        let places = points.iter().zip(0..);
        let places = Vec::from_iter(
            places.map(|((at, target), index)| (at.as_f64().unwrap_or(f64::from(index)), *target)),
        );
        let has_words = points[0].0.is_string();
        let plain = |number: &f64| ((number * 1e6).round() / 1e6 + 0.0).to_string();
        let word = |at: &f64| {
            let point = points.get(*at as usize).filter(|_| at.fract() == 0.0);
            printable(
                point
                    .and_then(|(word, _)| word.as_str())
                    .unwrap_or_default(),
                12,
            )
        };
        let mut chart = ChartBuilder::on(&area)
            .caption(
                format!("Against {}", printable(input, 22)),
                ("sans-serif", 18),
            )
            .margin(12)
            .x_label_area_size(30)
            .y_label_area_size(60)
            .build_cartesian_2d(range(places.iter().map(|(at, _)| *at), 0.05), up.clone())?;
        (chart.configure_mesh().max_light_lines(0))
            .bold_line_style(BLACK.mix(0.08))
            .label_style(("sans-serif", 15))
            .x_labels(if has_words { points.len() + 1 } else { 4 })
            .x_label_formatter(if has_words { &word } else { &plain })
            .y_label_formatter(&plain)
            .draw()?;
        chart.draw_series(
            places
                .iter()
                .map(|place| Circle::new(*place, 3, PREDICTED.filled())),
        )?;
        if !has_words {
            chart.draw_series([PathElement::new(places, PREDICTED)])?;
        }
    }
    Ok(())
}
