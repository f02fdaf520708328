//! The sum of functions optimizer of Sohl-Dickstein, Poole and Ganguli (2014).
//!
//! Each subfunction, here a mini-batch's loss, has a quadratic model from its latest value and
//! gradient and a BFGS estimate of its Hessian. A step goes toward the minimum of the models'
//! sum, and evaluates the one subfunction whose model was made furthest away. All of it happens
//! in a subspace that the gradients span, of at most three dimensions for each subfunction.

mod model;

use angd_math::random::Random;
use nalgebra::{DMatrix, DVector};

use model::Model;

/// The first model's curvature: so large that the first step is a probe.
const FIRST_CURVATURE: f64 = 1e6;
/// The subspace collapses when it has this many dimensions for each subfunction.
const DIMENSIONS_EACH: usize = 3;

pub struct Sfo {
    count: usize,
    origin: DVector<f64>,
    /// Orthonormal columns, of which those from `used` on are still zero.
    basis: DMatrix<f64>,
    used: usize,
    /// The position, in the basis and from the origin.
    x: DVector<f64>,
    /// The models of the subfunctions evaluated so far, which are the first ones.
    models: Vec<Model>,
    /// How many subfunctions take part. It grows as the noise among them starts to matter.
    active: usize,
    steps_since_growth: usize,
    /// The models' sum has the gradient `hessian · x + offset`.
    hessian: DMatrix<f64>,
    offset: DVector<f64>,
    rate: f64,
    steps: usize,
    random: Random,
}

impl Sfo {
    /// Starts at `start`, to minimise the sum of `count` subfunctions.
    pub fn new(start: &[f64], count: usize, random: Random) -> Self {
        let size = start.len().min(DIMENSIONS_EACH * count.max(2));
        Self {
            count,
            origin: DVector::from_column_slice(start),
            basis: DMatrix::zeros(start.len(), size),
            used: 0,
            x: DVector::zeros(size),
            models: Vec::new(),
            active: count.min(2),
            steps_since_growth: 0,
            hessian: DMatrix::zeros(size, size),
            offset: DVector::zeros(size),
            rate: 1.0,
            steps: 0,
            random,
        }
    }

    pub fn position(&self) -> DVector<f64> {
        &self.origin + &self.basis * &self.x
    }

    /// Evaluates one subfunction: `subfunction` takes its index and a position, fills in the
    /// gradient, and returns the value. Gives `None` if the numbers have broken down.
    pub fn step(
        &mut self,
        subfunction: impl FnOnce(usize, &[f64], &mut [f64]) -> f64,
    ) -> Option<()> {
        if self.used == self.x.len() && self.used < self.origin.len() {
            self.collapse();
        }
        self.steps += 1;
        self.steps_since_growth += 1;
        if self.steps.is_multiple_of(self.count) {
            self.sum_models();
        }
        let (x, promised) = self.propose()?;
        let index = self.choose(&x);
        let mut gradient = DVector::zeros(self.origin.len());
        let position = &self.origin + &self.basis * &x;
        let value = subfunction(index, position.as_slice(), gradient.as_mut_slice());
        if !(value + gradient.sum()).is_finite() {
            return None;
        }
        let gradient = self.project(gradient);

        let mut bad = false;
        if let Some(model) = self.models.get_mut(index) {
            bad = value > model.value && value - model.predict(&x) > promised;
            model.add_to(-1.0, &mut self.hessian, &mut self.offset);
            model.observe(&x, value, gradient, !bad);
        } else {
            let curvature = self.typical_curvature();
            self.models
                .push(Model::new(x.clone(), value, gradient, curvature));
        }
        self.models[index].add_to(1.0, &mut self.hessian, &mut self.offset);
        if bad {
            self.rate /= 2.0;
        } else {
            self.rate += (1.0 - self.rate) / self.active as f64;
            self.x = x;
        }
        if bad || self.steps_since_growth > self.active {
            self.grow();
        }
        Some(())
    }

    /// The next position, and how much lower the models' sum is there.
    fn propose(&mut self) -> Option<(DVector<f64>, f64)> {
        if self.models.is_empty() {
            return Some((self.x.clone(), 0.0));
        }
        let factor = self.hessian.clone().cholesky().or_else(|| {
            self.sum_models();
            self.hessian.clone().cholesky()
        })?;
        let gradient = &self.hessian * &self.x + &self.offset;
        let newton = factor.solve(&gradient);
        let gain = gradient.dot(&newton);

        // Take in another subfunction once the mean gradient is within its own standard error.
        let count = self.models.len();
        if count == self.active && count < self.count {
            let mut each = self.columns(|model| model.gradient_at(&self.x));
            factor.l_dirty().solve_lower_triangular_mut(&mut each);
            if gain * (count - 1) as f64 / (count as f64) < each.norm_squared() {
                self.grow();
            }
        }
        let promised = gain * self.rate * (1.0 - self.rate / 2.0);
        Some((&self.x - self.rate * newton, promised))
    }

    fn grow(&mut self) {
        self.active = self.count.min(self.active + 1);
        self.steps_since_growth = 0;
    }

    /// A subfunction that has no curvature of its own yet, or else the one whose model was made
    /// furthest from `x`, as measured, by the toss of a coin, by its own Hessian or by the sum.
    fn choose(&mut self, x: &DVector<f64>) -> usize {
        if let Some(young) = self
            .models
            .iter()
            .position(Model::is_young)
            .filter(|_| self.models.len() > 1)
        {
            return young;
        }
        if self.models.len() < self.active {
            return self.models.len();
        }
        let own = self.random.below(2) == 0;
        let offsets = self.columns(|model| x - &model.x);
        let curved = if own {
            self.columns(|model| model.times(&(x - &model.x)))
        } else {
            &self.hessian * &offsets
        };
        offsets.component_mul(&curved).row_sum_tr().imax()
    }

    fn columns(&self, column: impl Fn(&Model) -> DVector<f64>) -> DMatrix<f64> {
        DMatrix::from_columns(&self.models.iter().map(column).collect::<Vec<_>>())
    }

    /// The median eigenvalue of the models' mean Hessian.
    fn typical_curvature(&self) -> f64 {
        if self.models.is_empty() {
            return FIRST_CURVATURE;
        }
        let used = self.used.max(1);
        let eigenvalues = self
            .hessian
            .view((0, 0), (used, used))
            .symmetric_eigenvalues();
        model::median(eigenvalues.iter().copied()) / self.models.len() as f64
    }

    /// Widens the subspace to hold `gradient`, and returns it in the basis.
    fn project(&mut self, gradient: DVector<f64>) -> DVector<f64> {
        if self.used < self.x.len() {
            let mut rest = gradient.clone();
            // Twice, because once leaves rounding errors that are not orthogonal.
            for _ in 0..2 {
                rest -= &self.basis * self.basis.tr_mul(&rest);
            }
            if let Some(direction) = rest.try_normalize(1e-12 * gradient.norm()) {
                self.basis.set_column(self.used, &direction);
                self.used += 1;
            }
        }
        self.basis.tr_mul(&gradient)
    }

    /// Shrinks the subspace to the span of the latest positions and gradients.
    fn collapse(&mut self) {
        let latest = self
            .models
            .iter()
            .flat_map(|model| [&model.x, &model.gradient]);
        let kept: Vec<_> = latest.chain([&self.x]).cloned().collect();
        self.used = kept.len();
        let rotation = DMatrix::from_columns(&kept)
            .qr()
            .q()
            .resize_horizontally(self.x.len(), 0.0);
        self.basis *= &rotation;
        self.x = rotation.tr_mul(&self.x);
        self.models
            .iter_mut()
            .for_each(|model| model.rotate(&rotation));
        self.sum_models();
    }

    /// Sums the models afresh, which also clears the rounding errors of exchanging them.
    fn sum_models(&mut self) {
        self.hessian.fill(0.0);
        self.offset.fill(0.0);
        for model in &self.models {
            model.add_to(1.0, &mut self.hessian, &mut self.offset);
        }
    }
}
