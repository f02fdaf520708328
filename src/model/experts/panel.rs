//! Predicts a number: the experts around one learner, and a head for each lead that they serve.

use super::drift::Drift;
use super::expert::{Expert, Question};
use super::head::{Draft, Head};
use super::list::{COUNT, experts};
use super::tracker::{RATES, fade};
use super::trial::Miss;
use super::weights::Patience;
use crate::config::Learning;
use crate::model::train::Learner;
use crate::stored::{self, Mirror};

/// How far a prediction may lie outside the labels so far, in their range.
const ESTIMATE_REACH: f64 = 2.0;
const FORECAST_REACH: f64 = 0.25;

/// How readily the experts' shares move.
const ESTIMATE_MEMORY: f64 = 1000.0;
const FORECAST_MEMORY: f64 = 4000.0;
const DOUBT: f64 = 3.0;
const LEVERAGE: f64 = 1000.0;

pub struct Panel {
    pub learner: Learner,
    experts: [Box<dyn Expert>; COUNT],
    drift: Drift,
    pub heads: Vec<Head>,
}

/// The quickly adapting state, which a fault spoils before it is noticed.
#[derive(Clone, Debug)]
pub struct Memento {
    pub weights: Vec<f64>,
    pub heads: Vec<Head>,
}
crate::mirror!(Memento { weights, heads });

impl Panel {
    /// With a `horizon`, the label is the change from the latest value.
    pub fn new(features: usize, horizon: Option<usize>, heads: usize, settings: &Learning) -> Self {
        let learner = Learner::new(features, 1, horizon, settings);
        let mut panel = Self {
            learner,
            experts: experts(),
            drift: Drift::default(),
            heads: Vec::new(),
        };
        panel.heads = vec![Head::new(panel.standing()); heads];
        panel
    }

    pub fn full_bytes(features: usize, heads: usize, settings: &Learning) -> usize {
        // Two square matrices, and two mementos beside each head.
        Learner::full_bytes(features, 1, settings)
            + 2 * size_of::<f64>() * (8 + features).pow(2)
            + 3 * heads * size_of::<Head>()
    }

    pub fn fits(&self, heads: usize, settings: &Learning) -> bool {
        self.learner.fits(1, settings) && self.drift.is_whole() && self.heads.len() == heads
    }

    pub fn memento(&self) -> Memento {
        Memento {
            weights: self.learner.memento(),
            heads: self.heads.clone(),
        }
    }

    /// Goes back to a memento, and forgets the latest samples.
    pub fn roll_back(&mut self, memento: &Memento, samples: usize, settings: &Learning) {
        self.learner.roll_back(&memento.weights, samples);
        for (head, earlier) in self.heads.iter_mut().zip(&memento.heads) {
            head.clone_from(earlier);
        }
        self.drift = Drift::default();
        self.teach_experts(None, settings);
    }

    fn standing(&self) -> [f64; COUNT] {
        let samples = self.learner.samples() as f64;
        self.experts
            .each_ref()
            .map(|expert| expert.standing(samples))
    }

    /// `None` until a mini-batch is learned. `missed` counts the labels that should have come
    /// since the latest one.
    pub fn predict(
        &self,
        head: usize,
        x: &[f64],
        missed: f64,
        settings: &Learning,
    ) -> Option<Draft> {
        let (learner, head) = (&self.learner, &self.heads[head]);
        let scaled = learner.is_trained().then(|| learner.scaled(x))?;
        let (reach, unchanged, drift) = match learner.horizon() {
            Some(_) => (FORECAST_REACH, (0.0, 1.0), 0.0),
            None => (
                ESTIMATE_REACH,
                head.label
                    .map_or((0.0, 0.0), |label| (label, fade(RATES[0], missed))),
                self.drift.predict(&scaled) * fade(RATES[2], missed),
            ),
        };
        let confine = |value| learner.label_scale().confine(value, reach);
        let [latest, recent, lasting] = head.tracker.recent(missed);
        let terms = [latest, recent, lasting, drift];
        let (said, correction) = if settings.tracker {
            let question = Question {
                learner,
                x,
                scaled: &scaled,
                unchanged,
            };
            let said = self
                .experts
                .each_ref()
                .map(|expert| confine(expert.predict(&question)));
            (said, head.tracker.correction(&terms))
        } else {
            ([learner.value(&scaled); COUNT], 0.0)
        };
        let mixed = head.weights.mix(&said);
        let point = head
            .interval
            .around(confine(mixed + correction), fade(RATES[1], missed));
        Some(Draft {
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
    pub fn miss(&self, draft: &Draft, y: f64, naive: f64) -> Miss {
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

    /// Teaches a head the error of one of its predictions.
    pub fn correct(&mut self, head: usize, draft: &Draft, y: f64) {
        self.heads[head].interval.learn(draft.point, draft.mixed, y);

        // A forecast's errors share their cause for as long as its horizon.
        let overlap = self.learner.horizon().unwrap_or(1.0);
        let memory = self
            .learner
            .horizon()
            .map_or(ESTIMATE_MEMORY, |_| FORECAST_MEMORY);
        let patience = Patience {
            memory,
            doubt: DOUBT * overlap.sqrt(),
            leverage: LEVERAGE,
        };
        // The experts are judged on what the tracker leaves, so that neither learns the other's part.
        let corrected = y - (draft.point.value - draft.mixed);
        let errors = draft.said.map(|said| self.bounded(corrected - said));
        let (error, standing) = (self.bounded(y - draft.mixed), self.standing());
        let head = &mut self.heads[head];
        head.label = Some(y);
        head.weights.learn(errors, standing, patience);
        head.tracker.learn(&draft.terms, error, overlap);
    }

    /// `draft` is what was predicted for this sample.
    pub fn learn(&mut self, x: &[f64], y: f64, draft: Option<&Draft>, settings: &Learning) {
        let drifts = settings.tracker && self.learner.horizon().is_none();
        if let Some(draft) = draft.filter(|_| drifts) {
            self.drift
                .learn(&self.learner.scaled(x), self.bounded(y - draft.mixed));
        }
        self.learner.learn(x, y, settings);
        self.teach_experts(Some((x, y)), settings);
    }

    fn teach_experts(&mut self, sample: Option<(&[f64], f64)>, settings: &Learning) {
        if settings.tracker && self.learner.is_trained() {
            for expert in &mut self.experts {
                expert.learn(&self.learner, sample, settings);
            }
        }
    }
}

impl Mirror for Panel {
    type Stored = stored::Panel;

    fn store(&self) -> stored::Panel {
        stored::Panel {
            learner: self.learner.store(),
            experts: self.experts.iter().map(|expert| expert.store()).collect(),
            drift: self.drift.store(),
            heads: self.heads.store(),
        }
    }

    fn restore(stored: stored::Panel) -> Option<Self> {
        let mut experts = experts();
        for (index, expert) in experts.iter_mut().enumerate() {
            expert.restore(stored.experts.get(index)?)?;
        }
        Some(Self {
            learner: Mirror::restore(stored.learner)?,
            experts,
            drift: Mirror::restore(stored.drift)?,
            heads: Mirror::restore(stored.heads)?,
        })
    }
}
