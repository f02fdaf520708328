//! The generator and the trainer, and that the weights which are built in belong to today's features.

use angd_core::prior::Prior;
use angd_math::random::Random;

use crate::sample::{self, Sample};
use crate::stream::Stream;
use crate::train::train;

/// The mean size of the errors and the mean loss of the intervals, on streams that no training draws.
fn losses(prior: &Prior) -> [f64; 2] {
    let mut samples: Vec<Sample> = Vec::new();
    (0..60).for_each(|seed| sample::draw(seed, &mut samples));
    let mut losses = [0.0; 2];
    let features = samples.iter().map(|sample| &sample.question.features[..]);
    angd_math::run(&prior.network, features, |sample, outputs| {
        let own = samples[sample].slopes(outputs, &mut outputs.to_vec());
        losses = [0, 1].map(|k| losses[k] + own[k] / samples.len() as f64);
    });
    losses
}

#[test]
fn a_seed_gives_one_stream_of_finite_values() {
    let bits = |seed| -> Vec<u64> {
        Stream::new(seed)
            .values
            .into_iter()
            .map(f64::to_bits)
            .collect()
    };
    for seed in 0..40 {
        assert!(bits(seed) == bits(seed) && bits(seed) != bits(seed + 1));
        assert!(
            Stream::new(seed)
                .sound
                .iter()
                .all(|value| value.is_finite()),
            "{seed}"
        );
    }
}

#[test]
fn training_is_repeatable_and_leads_toward_the_weights_that_are_built_in() {
    let [brief, again] = [(); 2].map(|()| train(1, 1, 48, |_, _| {}));
    assert_eq!(brief.to_bytes(), again.to_bytes());
    let untrained = Prior::untrained(&mut Random::new(1));
    let [untrained, brief, built_in] = [&untrained, &brief, &Prior::trained()].map(losses);
    for loss in 0..2 {
        assert!(
            brief[loss] < 0.9 * untrained[loss] && built_in[loss] < 0.92 * brief[loss],
            "{untrained:?} {brief:?} {built_in:?}"
        );
    }
}
