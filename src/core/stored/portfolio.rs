//! The members of a model with `sum`.

use bincode::{Decode, Encode};

use super::sections::sections;
use super::signal::Series;

sections!(Portfolio: "portfolio" 1);

#[derive(Encode, Decode)]
pub struct Portfolio {
    pub id: u64,
    pub members: Vec<(String, PortfolioMember)>,
    pub open: Option<i64>,
    pub has_closed: bool,
    pub reports: Option<[i64; 2]>,
    pub gone_ahead: usize,
    pub growth: Growth,
    pub counts: [usize; 6],
}

#[derive(Encode, Decode)]
pub struct PortfolioMember {
    pub series: Series,
    pub latest: i64,
    pub usual: [f32; 24],
    pub last: f64,
    pub size: f64,
    pub estimated_for: i64,
    pub is_silent: bool,
    pub is_new: bool,
}

#[derive(Encode, Decode)]
pub struct Growth {
    pub factor: f64,
    pub learned: f64,
    pub joining: Option<Joining>,
}

#[derive(Encode, Decode)]
pub struct Joining {
    pub since: i64,
    pub added: f64,
    pub others: f64,
    pub factor: f64,
}
