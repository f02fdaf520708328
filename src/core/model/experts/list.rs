//! The experts of an estimate and of a forecast by readings. An instance that was stored with another list retrains from its history.

use super::expert::Expert;
use super::{network, ridge, same};

pub const EXPERTS: usize = 4;
pub type List = [Box<dyn Expert>; EXPERTS];

pub fn list() -> List {
    [
        Box::new(same::Same),
        Box::new(ridge::Ridge::default()),
        Box::new(network::Latest),
        Box::new(network::Averaged),
    ]
}

pub fn names() -> Vec<String> {
    list().map(|expert| expert.name().to_owned()).into()
}
