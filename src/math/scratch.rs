//! The working memory that all the optimizers share.

use super::lanes::{Lanes, Tile};
use super::likelihood::SampleGroup;

/// A thread's working memory. An update reads nothing in it that it has not written itself.
#[derive(Default)]
pub(super) struct Scratch {
    pub group: SampleGroup,
    pub tiles: Vec<Tile>,
    pub sums: Vec<Tile>,
    pub vector: Vec<Lanes>,
    pub step: Vec<Lanes>,
}
