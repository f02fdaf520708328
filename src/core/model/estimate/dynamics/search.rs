//! Finds the responses under which a ridge regression explains the labels best.
//!
//! Each is judged by its evidence: the log likelihood of the labels, with the slopes integrated out. That is
//! the sum of each label's log likelihood given only those before it, so more freedom earns nothing by itself.
//! One response is found for all inputs together, and an input gets its own only if that is clearly better.

use nalgebra::{DMatrix, DVector};

use super::profile::{BinGrid, Bins};
use super::tuning::*;
use crate::config::Response;
use crate::time::Micros;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    pub shared: Response,
    /// For each input, or for none.
    pub own: Vec<Option<Response>>,
}
crate::mirror!(Finding { shared, own });

impl Finding {
    pub fn of(&self, input: usize) -> Response {
        let own = self.own.get(input).copied().flatten();
        own.unwrap_or(self.shared)
    }

    fn cost(&self) -> f64 {
        OWN_EVIDENCE * self.own.iter().flatten().count() as f64
            + SHARED_EVIDENCE * f64::from(self.shared != Response::default())
    }
}

pub struct Search<'a> {
    grid: &'a BinGrid,
    /// Each label's bins, oldest first.
    samples: Vec<(&'a [Bins], f64)>,
    stated: &'a [Option<Response>],
    /// The correlation of one label's error with the next. It is taken out of all columns, or a drift would
    /// pass for a long lag.
    autocorrelation: f64,
    labels: DVector<f64>,
    penalty: f64,
}

/// The columns, their products with each other, and those with the labels.
#[derive(Clone)]
struct Design {
    columns: DMatrix<f64>,
    gram: DMatrix<f64>,
    moment: DVector<f64>,
}

impl<'a> Search<'a> {
    pub fn new(
        grid: &'a BinGrid,
        samples: Vec<(&'a [Bins], f64)>,
        stated: &'a [Option<Response>],
    ) -> Self {
        let mut search = Self {
            grid,
            samples,
            stated,
            autocorrelation: 0.0,
            labels: DVector::zeros(0),
            penalty: 1.0,
        };
        search.take_labels();
        search
    }

    fn take_labels(&mut self) {
        self.labels = self.standardised(self.samples.iter().map(|(_, label)| *label).collect());
    }

    /// A missing value stands at the mean.
    fn standardised(&self, values: Vec<f64>) -> DVector<f64> {
        let known = || values.iter().filter(|value| !value.is_nan());
        let first = known().next().copied().unwrap_or(0.0);
        let mean = known().map(|value| value - first).sum::<f64>() / known().count() as f64;
        let off = |row: usize| {
            Some(values[row] - first - mean)
                .filter(|off| !off.is_nan())
                .unwrap_or(0.0)
        };
        let column = DVector::from_fn(values.len(), |row, _| {
            off(row) - self.autocorrelation * off(row.saturating_sub(1))
        });
        let spread = column.norm() / (values.len() as f64).sqrt();
        if spread > 0.0 {
            column / spread
        } else {
            column
        }
    }

    fn column(&self, input: usize, response: Response) -> DVector<f64> {
        let kernel = self.grid.kernel(response);
        let value = |(bins, _): &(&[Bins], f64)| bins[input].value(&kernel);
        self.standardised(self.samples.iter().map(value).collect())
    }

    fn design(&self, finding: &Finding) -> Design {
        let column = |input| self.column(input, self.stated[input].unwrap_or(finding.of(input)));
        let columns: Vec<_> = (0..self.stated.len()).map(column).collect();
        let columns = DMatrix::from_columns(&columns);
        Design {
            gram: columns.transpose() * &columns,
            moment: columns.tr_mul(&self.labels),
            columns,
        }
    }

    fn replace(&self, design: &mut Design, input: usize, response: Response) {
        let column = self.column(input, response);
        design.columns.set_column(input, &column);
        let products = design.columns.tr_mul(&column);
        design.gram.set_column(input, &products);
        design.gram.set_row(input, &products.transpose());
        design.moment[input] = column.dot(&self.labels);
    }

    /// The evidence, and the slopes.
    fn solve(&self, design: &Design, penalty: f64) -> Option<(f64, DVector<f64>)> {
        let (count, size) = (self.labels.len() as f64, design.gram.nrows());
        let root = (&design.gram / penalty + DMatrix::identity(size, size)).cholesky()?;
        let slopes = root.solve(&design.moment) / penalty;
        let unexplained = self.labels.norm_squared() - slopes.dot(&design.moment);
        let unexplained = unexplained.max(MIN_UNEXPLAINED_SHARE * count);
        let evidence = -0.5 * (count * unexplained.ln() + root.ln_determinant());
        Some((evidence, slopes))
    }

    fn evidence(&self, design: &Design) -> f64 {
        self.solve(design, self.penalty)
            .map_or(f64::NEG_INFINITY, |(evidence, _)| evidence)
    }

    /// Takes the penalty that suits a finding, and returns the evidence with it.
    fn tune(&mut self, finding: &Finding) -> f64 {
        let design = self.design(finding);
        let tried = PENALTIES
            .into_iter()
            .filter_map(|penalty| Some((self.solve(&design, penalty)?.0, penalty)));
        let evidence;
        (evidence, self.penalty) = tried
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or((f64::NEG_INFINITY, 1.0));
        evidence
    }

    fn remove_autocorrelation(&mut self, finding: &Finding) {
        self.tune(finding);
        let design = self.design(finding);
        let Some((_, slopes)) = self.solve(&design, self.penalty) else {
            return;
        };
        let errors = &self.labels - design.columns * slopes;
        let lasting: f64 = errors.as_slice().array_windows().map(|[a, b]| a * b).sum();
        let found = lasting / errors.norm_squared();
        self.autocorrelation = match found > MIN_AUTOCORRELATION {
            true => found.min(MAX_AUTOCORRELATION),
            false => 0.0,
        };
        self.take_labels();
    }

    /// Every dead time, and some of them with half or all of it as a lag.
    fn candidates(&self) -> impl Iterator<Item = Response> + use<'a> {
        let (grid, longest) = (self.grid, self.longest());
        let edges = grid
            .edges
            .iter()
            .filter(move |edge| **edge <= longest.dead_time);
        edges.enumerate().flat_map(move |(bin, &edge)| {
            let tries_lags = (bin + 1).is_multiple_of(BINS_PER_LAG_TRIED);
            let lags = [0, edge / grid.unit / 2 * grid.unit, edge].into_iter();
            lags.take(if tries_lags { 3 } else { 1 })
                .filter(move |lag| *lag <= longest.lag)
                .map(move |lag| Response {
                    dead_time: edge - lag,
                    lag,
                })
        })
    }

    fn longest(&self) -> Response {
        Response {
            dead_time: self.grid.reach() * DEAD_TIME_QUARTERS / 4,
            lag: self.grid.reach() * LAG_QUARTERS / 4,
        }
    }

    /// Hill climbing: takes the best of the given responses, and then of its neighbours, in ever smaller
    /// steps.
    fn climb(
        &self,
        starts: impl Iterator<Item = Response>,
        mut evidence: impl FnMut(Response) -> f64,
    ) -> (Response, f64) {
        const MOVES: [[Micros; 2]; 6] = [[1, 0], [-1, 0], [0, 1], [0, -1], [1, -1], [-1, 1]];
        let (unit, longest) = (self.grid.unit, self.longest());
        let mut best_of = |responses: &mut dyn Iterator<Item = Response>| {
            responses
                .map(|response| (response, evidence(response)))
                .max_by(|a, b| a.1.total_cmp(&b.1))
        };
        let mut best = best_of(&mut { starts }).unwrap_or((Response::default(), f64::NEG_INFINITY));
        let span = (best.0.dead_time + best.0.lag) / unit;
        let mut stride = (span / FIRST_STRIDE_DIVISOR).max(1);
        for _ in 0..MAX_CLIMB_ROUNDS {
            let Response { dead_time, lag } = best.0;
            let near = MOVES.into_iter().map(|[a, b]| Response {
                dead_time: dead_time + a * stride * unit,
                lag: lag + b * stride * unit,
            });
            let fits = |near: &Response| {
                (0..=longest.dead_time).contains(&near.dead_time)
                    && (0..=longest.lag).contains(&near.lag)
            };
            match best_of(&mut near.filter(fits)).filter(|near| near.1 > best.1) {
                Some(better) => best = better,
                None if stride <= (span / LAST_STRIDE_DIVISOR).max(1) => break,
                None => stride /= 2,
            }
        }
        best
    }

    fn find_shared(&mut self, finding: &mut Finding) {
        for scans in [true, false] {
            let starts = self.candidates().filter(|_| scans).chain([finding.shared]);
            let evidence = |shared| {
                let trial = Finding {
                    shared,
                    ..finding.clone()
                };
                self.evidence(&self.design(&trial)) - trial.cost()
            };
            finding.shared = self.climb(starts.chain([Response::default()]), evidence).0;
            self.tune(finding);
        }
    }

    /// Tries a response of its own for each input in turn, starting with the input `turn`.
    fn find_own(&self, finding: &mut Finding, turn: usize) {
        let (inputs, mut design) = (self.stated.len(), self.design(finding));
        let turns =
            (turn..turn + MAX_TURNS.min(TURNS_PER_INPUT * inputs)).map(|turn| turn % inputs);
        for input in turns.filter(|input| self.stated[*input].is_none()) {
            let mut evidence = |response| {
                self.replace(&mut design, input, response);
                self.evidence(&design)
            };
            let together = evidence(finding.shared);
            let (own, alone) = self.climb(self.candidates().chain([finding.of(input)]), evidence);
            finding.own[input] = (alone > together + OWN_EVIDENCE).then_some(own);
            self.replace(&mut design, input, finding.of(input));
        }
    }

    /// Whether the labels are explained clearly better with no response than with `finding`.
    pub fn refutes(mut self, finding: &Finding) -> bool {
        self.tune(&Finding::default()) > self.tune(finding) + REJECT_EVIDENCE
    }

    /// A better finding than the present one, if there is one, with the share of the error that it saves.
    pub fn improve(mut self, present: &Finding, turn: usize) -> Option<(Finding, f64)> {
        self.remove_autocorrelation(present);
        let (before, mut finding) = (self.tune(present), present.clone());
        finding.own.resize(self.stated.len(), None);
        self.find_shared(&mut finding);
        if (2..=MAX_SEPARATE_INPUTS).contains(&self.stated.len()) {
            self.find_own(&mut finding, turn);
        }
        let gain = self.tune(&finding) - before;
        let saved = 1.0 - (-gain / self.labels.len() as f64).exp();
        (gain - finding.cost() + present.cost() > CHANGE_EVIDENCE).then_some((finding, saved))
    }
}
