//! The experts. An instance that was stored with another list retrains from its history.

use super::expert::Expert;
use super::{network, ridge, same};

const LIST: &[fn() -> Box<dyn Expert>] = &[
    || Box::new(same::Same),
    || Box::new(ridge::Ridge::default()),
    || Box::new(network::Latest),
    || Box::new(network::Averaged),
];

pub const COUNT: usize = LIST.len();

pub fn experts() -> [Box<dyn Expert>; COUNT] {
    std::array::from_fn(|index| LIST[index]())
}

pub fn names() -> Vec<String> {
    experts()
        .iter()
        .map(|expert| expert.name().to_owned())
        .collect()
}
