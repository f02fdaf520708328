//! The kinds of model.

use crate::config::Task;
use crate::model::estimate::{Classifier, Estimate, Number};
use crate::model::forecast::Forecast;
use crate::model::kind::Kind;
use crate::model::plan::Plan;
use crate::model::themes::TextModel;
use crate::model::watch::Watch;

pub fn new(plan: &Plan) -> Box<dyn Kind> {
    match &plan.model.task {
        Task::Estimate { classes, .. } if classes.is_empty() => {
            Box::new(Estimate::<Number>::new(plan))
        }
        Task::Estimate { .. } => Box::new(Estimate::<Classifier>::new(plan)),
        Task::ForecastReadings { .. } | Task::ForecastClock { .. } => Box::new(Forecast::new(plan)),
        Task::Themes { .. } => Box::new(TextModel::new(plan)),
        Task::Watch => Box::new(Watch::new(plan)),
    }
}
