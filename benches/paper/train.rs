//! One training run: its settings, its learning curve, and the file that saves repeating it.

use std::path::Path;

use angd_math::random::Random;
use angd_math::{Batch, Likelihood, Network, Optimizer, Shape, Tuning, evaluate};
use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::sfo::Sfo;
use crate::task::Scaled;

/// The curve has a point each time the samples learned have grown by this factor.
const SPACING: f64 = 1.2;
const FIRST_POINT: f64 = 0.05;

#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` is SFO.
    pub tuning: Option<Tuning>,
    pub epsilon: Option<f64>,
    pub shape: Shape,
    pub batch: usize,
    /// The samples between two resets of the inverse Fisher.
    pub pass: Pass,
    pub epochs: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Pass {
    Endless,
    Epoch,
    Samples(usize),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    pub epochs: f64,
    /// Thread CPU time spent learning, without that for measuring errors.
    pub seconds: f64,
    pub train: f64,
    pub test: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Run {
    pub curve: Vec<Point>,
    pub seconds_per_epoch: f64,
    /// The weights at the end, unless it diverged.
    weights: Option<Vec<f64>>,
}

impl Run {
    /// The run saved in `folder` for these settings and data, or else a new one, which is saved.
    pub fn resume(folder: &Path, settings: &Settings, data: &Scaled, seed: u64) -> Result<Self> {
        let identity = format!(
            "{settings:?} {seed} {} {:?}",
            data.train.len(),
            data.train.row(0)
        );
        let path = folder.join(format!("{:08x}.json", crc32fast::hash(identity.as_bytes())));
        if let Ok(bytes) = std::fs::read(&path) {
            return serde_json::from_slice(&bytes)
                .with_context(|| format!("{} is damaged; delete it", path.display()));
        }
        let run = Self::new(settings, data, seed);
        let file = tempfile::NamedTempFile::new_in(folder)?;
        std::fs::write(&file, serde_json::to_vec(&run)?)?;
        file.persist(path)?;
        Ok(run)
    }

    pub fn new(settings: &Settings, data: &Scaled, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let mut network = Network::new(settings.shape.clone(), &mut random);
        // Online ANG steps after each sample anyway, and is spared a call for each.
        let size = if settings.batch == 1 {
            100
        } else {
            settings.batch
        };
        let batches: Vec<Batch> = data.batch(&data.train).parts(size).collect();
        let mut trainer = Trainer::new(settings, &network, batches.len(), random);
        let total = (settings.epochs * batches.len() as f64).round() as usize;
        let (mut run, mut done, mut seconds) = (Self::default(), 0, 0.0);
        while done < total {
            let (start, goal) = (cpu_seconds(), next_point(done, batches.len()).min(total));
            let whole = (done..goal).all(|step| {
                done += 1;
                trainer.step(&mut network, &batches, step).is_some()
            });
            seconds += cpu_seconds() - start;
            let epochs = done as f64 / batches.len() as f64;
            run.seconds_per_epoch = seconds / epochs;
            if let Trainer::Sfo(sfo) = &trainer {
                network
                    .weights_mut()
                    .copy_from_slice(sfo.position().as_slice());
            }
            let [train, test] = [&data.train, &data.test].map(|set| data.error(&network, set));
            if !whole || !(train + test).is_finite() {
                return run;
            }
            run.curve.push(Point {
                epochs,
                seconds,
                train,
                test,
            });
        }
        run.weights = Some(network.weights().to_vec());
        run
    }

    /// The last point, unless it diverged.
    pub fn end(&self) -> Option<&Point> {
        self.curve.last().filter(|_| self.weights.is_some())
    }

    /// The training error at the end, which is infinite if it diverged.
    pub fn error(&self) -> f64 {
        self.end().map_or(f64::INFINITY, |point| point.train)
    }

    /// The first point with a training error of at most `error`.
    pub fn reaches(&self, error: f64) -> Option<&Point> {
        self.curve.iter().find(|point| point.train <= error)
    }

    pub fn network(&self, shape: &Shape) -> Option<Network> {
        let mut network = Network::new(shape.clone(), &mut Random::new(0));
        network
            .weights_mut()
            .copy_from_slice(self.weights.as_ref()?);
        Some(network)
    }
}

/// The step of the curve's next point. From the first epoch on, points fall on whole epochs.
fn next_point(done: usize, per_epoch: usize) -> usize {
    let next = (SPACING * done as f64)
        .max(FIRST_POINT * per_epoch as f64)
        .ceil() as usize;
    if done < per_epoch {
        next.min(per_epoch)
    } else {
        next.next_multiple_of(per_epoch)
    }
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
}

enum Trainer {
    Optimizer { optimizer: Optimizer, pass: usize },
    Sfo(Box<Sfo>),
}

impl Trainer {
    fn new(settings: &Settings, network: &Network, batches: usize, random: Random) -> Self {
        let Some(tuning) = &settings.tuning else {
            return Self::Sfo(Box::new(Sfo::new(network.weights(), batches, random)));
        };
        let mut optimizer = Optimizer::new(tuning, &settings.shape);
        if let Some(epsilon) = settings.epsilon {
            optimizer.hold_epsilon(epsilon);
        }
        let pass = match settings.pass {
            Pass::Endless => usize::MAX,
            Pass::Epoch => batches,
            Pass::Samples(samples) => samples / settings.batch,
        };
        Self::Optimizer { optimizer, pass }
    }

    fn step(&mut self, network: &mut Network, batches: &[Batch], step: usize) -> Option<()> {
        match self {
            Self::Optimizer { optimizer, pass } => {
                if step.is_multiple_of(*pass) {
                    optimizer.begin_pass(pass.saturating_mul(batches[0].y.len()));
                }
                optimizer
                    .update(network, &batches[step % batches.len()])
                    .ok()
                    .map(drop)
            }
            Self::Sfo(sfo) => sfo.step(|index, weights, gradient| {
                network.weights_mut().copy_from_slice(weights);
                let loss = evaluate(network, &batches[index], Some(gradient));
                gradient.iter_mut().for_each(|slope| *slope = -*slope);
                // The negative log likelihood is half the squared error.
                if batches[index].likelihood == Likelihood::Gaussian {
                    loss / 2.0
                } else {
                    loss
                }
            }),
        }
    }
}
