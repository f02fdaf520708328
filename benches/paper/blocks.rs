//! The unit-wise block-diagonal Fisher against the full one, on the road data.

use angd_math::{Method, Shape};
use anyhow::Result;

use crate::report::{at_end, markdown, number, spread};
use crate::study::{Bench, WINDOW, defaults};
use crate::task::{ROAD, Scaled};

/// Two hidden layers, of about 400, 4,000 and 10,000 parameters.
const LAYERS: [[usize; 2]; 3] = [[18, 17], [61, 61], [98, 98]];
/// The samples that each learns: few enough for the full Fisher, and then more.
const SAMPLES: [f64; 2] = [10_000.0, 150_000.0];

pub fn compare(bench: &Bench, data: &[Scaled]) -> Result<String> {
    eprintln!("Block-diagonal against full");
    let mut rows = Vec::new();
    for (size, hidden) in LAYERS.into_iter().enumerate() {
        let shape = Shape {
            hidden: hidden.into(),
            ..ROAD.shape()
        };
        for (length, samples) in SAMPLES.into_iter().enumerate() {
            for method in [Method::Ang, Method::AngBlock] {
                let affordable = size == 0 || size == 1 && (length == 0 || bench.full);
                if method == Method::Ang && !affordable {
                    continue;
                }
                let epochs = samples / data[0].train.len() as f64;
                let settings =
                    defaults(method, shape.clone(), ROAD.proposed().batch, WINDOW, epochs);
                let entry = bench.entry(method.name(), settings, data)?;
                rows.push(vec![
                    shape.parameters().to_string(),
                    method.name().into(),
                    samples.to_string(),
                    at_end(&entry, |point| point.test),
                    spread(
                        entry
                            .runs
                            .iter()
                            .map(|run| 1e6 * run.seconds_per_epoch * epochs / samples),
                    ),
                    number(method.state_bytes(&shape) as f64 / 1e6),
                ]);
            }
        }
    }
    let header = [
        "Parameters",
        "Method",
        "Samples",
        "Test error",
        "µs per sample",
        "State, MB",
    ];
    let note = format!("Two hidden layers on the road data. Seeds: {}.", data.len());
    Ok(markdown(
        "Block-diagonal against full Fisher",
        &note,
        &header,
        &rows,
    ))
}
