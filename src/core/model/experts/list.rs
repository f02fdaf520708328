//! The experts. An instance that was stored with another list retrains from its history.

use super::expert::Expert;
use super::{effects, network, prior, ridge, same};

pub type List<const N: usize> = [Box<dyn Expert>; N];

pub const ALONE: usize = 4;
pub const BESIDE_PRIOR: usize = 6;

/// For an estimate, and for a forecast by readings.
pub fn alone() -> List<ALONE> {
    [
        Box::new(same::Same),
        Box::new(ridge::Ridge::default()),
        Box::new(network::Latest),
        Box::new(network::Averaged),
    ]
}

/// For a forecast in clock time, with the features for each kind of effect of its `ahead` inputs.
pub fn beside_prior([surprises, heights]: [Vec<usize>; 2]) -> List<BESIDE_PRIOR> {
    [
        Box::new(prior::Unamended),
        Box::new(effects::InputEffects::of_surprises(surprises)),
        Box::new(effects::InputEffects::of_heights(heights)),
        Box::new(ridge::Ridge::default()),
        Box::new(network::Latest),
        Box::new(network::Averaged),
    ]
}

pub fn names<const N: usize>(list: List<N>) -> Vec<String> {
    list.map(|expert| expert.name().to_owned()).into()
}
