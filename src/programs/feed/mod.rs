//! Fetches the sources that are not on MQTT, and gives them to the engine as messages.
//!
//! ```text
//! Home Assistant ─▶ connection ─▶ a task for each model ─▶ engine's thread ─▶ journal
//!     Open-Meteo ─────────────────▶ ┘
//! ```
//!
//! A task keeps no record of the readings that it has sent. It asks the engine for the model's latest one, and goes on
//! from there. So a first start, an outage and the next hour are one case, and no reading is lost or comes twice.

mod column;
mod connection;
mod context;
mod model_feed;
mod past;
mod rows;
mod seed;
mod series;
mod trainer;
mod tuning;

use std::sync::Arc;

use angd_core::config::Model;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::task::JoinSet;

use crate::config::Config;
use crate::weather::OpenMeteo;
use context::{Context, HomeLink};
pub use context::{FeedCall, Host};
use model_feed::ModelFeed;
pub use tuning::REACH;

/// Dropping it stops the tasks.
pub struct Feeds {
    host: Host,
    /// It outlives a reload, which therefore costs no request.
    open_meteo: Option<Arc<Mutex<OpenMeteo>>>,
    tasks: JoinSet<()>,
}

fn is_fed(model: &&Arc<Model>) -> bool {
    model.all_sources().any(|source| source.feed.is_some())
}

impl Feeds {
    pub fn new(host: Host) -> Self {
        Self {
            host,
            open_meteo: None,
            tasks: JoinSet::new(),
        }
    }

    /// Starts afresh for a config, which the engine has by now.
    pub async fn follow(&mut self, config: &Config) {
        self.tasks.shutdown().await;
        self.host.problems.send_replace(Default::default());
        let weather = config.weather.as_ref();
        let wanted =
            weather.and_then(|weather| Some((weather, weather.place.or(config.home_facts.place)?)));
        self.open_meteo = match (self.open_meteo.take(), wanted) {
            (Some(old), Some((weather, place))) if old.lock().await.is_for(weather, place) => {
                Some(old)
            }
            (_, wanted) => wanted
                .map(|(weather, place)| Arc::new(OpenMeteo::new(weather.clone(), place).into())),
        };
        let (link, home) = watch::channel(HomeLink::Connecting);
        let context = Arc::new(Context {
            host: self.host.clone(),
            config: config.clone(),
            home,
            open_meteo: self.open_meteo.clone(),
            training: Semaphore::new(1),
        });
        for model in config.settings.models.iter().filter(is_fed) {
            self.tasks
                .spawn(ModelFeed::new(model.clone(), context.clone()).run());
        }
        self.tasks.spawn(connection::keep_up(context, link));
    }
}
