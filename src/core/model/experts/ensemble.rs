//! Predicts a number: the experts around one learner, and the combiner that learns from their errors.

use bincode::{Decode, Encode};

use super::combiner::{Combiner, PendingPrediction};
use super::drift::Drift;
use super::expert_set::{ExpertSet, confine};
use super::interval::Interval;
use super::tracker::{RATES, fade};
use super::trial::Miss;
use super::weights::{Adaptation, MIN_SHARE};
use crate::config::Learning;
use crate::model::train::Learner;

/// The memory, in labels, of the errors that set the experts' shares.
const ESTIMATE_MEMORY: f64 = 1000.0;
const FORECAST_MEMORY: f64 = 4000.0;
const DOUBT: f64 = 3.0;
const LEVERAGE: f64 = 1000.0;

#[derive(Encode, Decode)]
pub struct Ensemble {
    pub learner: Learner,
    expert_set: ExpertSet,
    drift: Drift,
    head: Combiner,
}

/// The quickly adapting state, which a fault spoils before it is noticed.
#[derive(Clone, Debug, Encode, Decode)]
pub struct RollbackPoint {
    pub weights: Vec<f64>,
    /// A classifier has none.
    pub head: Option<Combiner>,
}

impl Ensemble {
    /// With a `horizon`, the label is the change from the latest value.
    pub fn new(features: usize, horizon: Option<usize>, settings: &Learning) -> Self {
        let learner = Learner::new(features, 1, horizon, settings);
        let expert_set = ExpertSet::new();
        Self {
            head: Combiner::new(expert_set.standing(&learner)),
            drift: Drift::default(),
            learner,
            expert_set,
        }
    }

    pub fn full_bytes(features: usize, horizon: Option<usize>, settings: &Learning) -> usize {
        // The drift takes as much as the experts, and there are two rollback points beside the combiner.
        Learner::full_bytes(features, 1, horizon, settings)
            + 2 * ExpertSet::full_bytes(features)
            + 3 * size_of::<Combiner>()
    }

    pub fn fits(&self, settings: &Learning) -> bool {
        self.learner.fits(1, settings) && self.drift.is_whole()
    }

    pub fn interval(&self) -> &Interval {
        &self.head.interval
    }

    pub fn rollback_point(&self) -> RollbackPoint {
        RollbackPoint {
            weights: self.learner.rollback_point(),
            head: Some(self.head.clone()),
        }
    }

    /// Goes back to a rollback point, and forgets the latest samples.
    pub fn roll_back(
        &mut self,
        rollback_point: &RollbackPoint,
        samples: usize,
        settings: &Learning,
    ) {
        self.learner.roll_back(&rollback_point.weights, samples);
        if let Some(head) = &rollback_point.head {
            self.head.clone_from(head);
        }
        self.drift = Drift::default();
        self.expert_set.teach(&self.learner, None, settings);
    }

    /// `None` until a mini-batch is learned. `missed` counts the labels that should have come
    /// since the latest one.
    pub fn predict(
        &self,
        x: &[f64],
        missed: f64,
        settings: &Learning,
    ) -> Option<PendingPrediction> {
        let (learner, head) = (&self.learner, &self.head);
        let scaled = learner.is_trained().then(|| learner.scaled(x))?;
        let (unchanged, drift) = match learner.horizon() {
            Some(_) => ((0.0, 1.0), 0.0),
            None => (
                head.label
                    .map_or((0.0, 0.0), |label| (label, fade(RATES[0], missed))),
                self.drift.predict(&scaled) * fade(RATES[2], missed),
            ),
        };
        let [latest, recent, lasting] = head.tracker.recent(missed);
        let terms = [latest, recent, lasting, drift];
        let said = self
            .expert_set
            .ask(learner, x, &scaled, unchanged, settings);
        let correction = if settings.tracker {
            head.tracker.correction(&terms)
        } else {
            0.0
        };
        let mixed = head.weights.mix(&said);
        let point = head
            .interval
            .around(confine(learner, mixed + correction), fade(RATES[1], missed));
        Some(PendingPrediction {
            point,
            mixed,
            terms,
            said,
        })
    }

    /// How far the prediction may move with one feature, nine times in ten.
    pub fn swing(&self, x: &[f64], feature: usize) -> f64 {
        /// The standard normal's 95th percentile.
        const REACH: f64 = 1.645;
        if self
            .learner
            .scales()
            .get(1 + feature)
            .is_none_or(|scale| scale.sd == 0.0)
        {
            return 0.0;
        }
        let mut scaled = self.learner.scaled(x);
        let [low, high] = [-REACH, REACH].map(|value| {
            scaled[feature] = value;
            self.learner.value(&scaled)
        });
        (high - low).abs() / 2.0
    }

    /// `naive` is what "same as before" says of the label `y`.
    pub fn miss(&self, draft: &PendingPrediction, y: f64, naive: f64) -> Miss {
        Miss {
            error: (y - draft.mixed).abs(),
            published: (y - draft.point.value).abs(),
            naive: (y - naive).abs(),
            range: self.learner.label_scale().span(),
        }
    }

    /// No error counts for much more than the label's range.
    fn bounded(&self, error: f64) -> f64 {
        let label = self.learner.label_scale();
        let bound = label.span() + label.sd;
        error.min(bound).max(-bound)
    }

    /// Teaches the combiner the error of one of its predictions.
    pub fn correct(&mut self, draft: &PendingPrediction, y: f64) {
        self.head.interval.learn(draft.point, draft.mixed, y);

        // A forecast's errors share their cause for as long as its horizon.
        let overlap = self.learner.horizon().unwrap_or(1.0);
        let memory = self
            .learner
            .horizon()
            .map_or(ESTIMATE_MEMORY, |_| FORECAST_MEMORY);
        let patience = Adaptation {
            memory,
            doubt: DOUBT * overlap.sqrt(),
            leverage: LEVERAGE,
            min_share: MIN_SHARE,
        };
        // The experts are judged on what the tracker leaves, so that neither learns the other's part.
        let corrected = y - (draft.point.value - draft.mixed);
        let errors = draft.said.map(|said| self.bounded(corrected - said));
        let error = self.bounded(y - draft.mixed);
        let standing = self.expert_set.standing(&self.learner);
        let head = &mut self.head;
        head.label = Some(y);
        head.weights.learn(&errors, &standing, patience);
        head.tracker.learn(&draft.terms, error, overlap);
    }

    /// `draft` is what was predicted for this sample.
    pub fn learn(
        &mut self,
        x: &[f64],
        y: f64,
        draft: Option<&PendingPrediction>,
        settings: &Learning,
    ) {
        let drifts = settings.tracker && self.learner.horizon().is_none();
        if let Some(draft) = draft.filter(|_| drifts) {
            self.drift
                .learn(&self.learner.scaled(x), self.bounded(y - draft.mixed));
        }
        self.learner.learn(x, y, settings);
        self.expert_set.teach(&self.learner, Some((x, y)), settings);
    }
}
