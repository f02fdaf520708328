//! Any node answers for any instance, and a sum has all of its members on one.

use super::site::Site;
use crate::questions::daemon::{MODELS, assert_answers, feed};

#[test]
#[ignore = "needs NATS and Mosquitto"]
fn any_node_answers_questions_and_has_a_portfolios_total() {
    let site = Site::start(MODELS);
    feed(&site.client(&[]));
    site.nodes.iter().for_each(assert_answers);
}
