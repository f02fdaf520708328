//! Keeps the connection to Home Assistant up, and takes the home's time zone, country, place and units from it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use angd_core::config::Feed;
use angd_core::config::feed::is_external_statistic;
use anyhow::Context as _;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::column::Column;
use super::context::{Connection, Context, HomeLink};
use super::tuning::{FIRST_STATES_PATIENCE, RECONNECT_PAUSE, RELOAD_PATIENCE};
use crate::config::{HomeAssistant, HomeFacts};
use crate::home_assistant::{Client, Entity, Live, WrongToken};

const SUBJECT: &str = "the connection to Home Assistant";

#[derive(Deserialize)]
struct HomeConfig {
    time_zone: String,
    country: Option<String>,
    latitude: Option<f64>,
    longitude: Option<f64>,
}

pub async fn keep_up(context: Arc<Context>, link: watch::Sender<HomeLink>) {
    while let Some(settings) = &context.config.reads_home_assistant {
        let Err(error) = session(&context, settings, &link).await;
        link.send_replace(HomeLink::Down);
        let problem = format!("Cannot read Home Assistant at {}: {error:#}.", settings.url);
        // Home Assistant notifies its users of each wrong login, and may ban this machine after a few.
        if error.is::<WrongToken>() {
            context.report(SUBJECT, Some(problem));
            break;
        }
        context.report(
            SUBJECT,
            Some(problem + " angd keeps trying, and will fill the gap from its recorder."),
        );
        sleep(RECONNECT_PAUSE).await;
    }
    // The models' tasks go on looking at the link.
    link.closed().await;
}

/// The weather entity with the finest forecast.
fn best_weather(entities: &[Entity]) -> Option<String> {
    let weather = entities
        .iter()
        .filter(|one| one.entity_id.starts_with("weather."));
    let ranked = weather.filter_map(|one| Some((one.forecast_rank()?, &one.entity_id)));
    ranked.min().map(|(_, id)| id.clone())
}

async fn session(
    context: &Context,
    settings: &HomeAssistant,
    link: &watch::Sender<HomeLink>,
) -> anyhow::Result<Infallible> {
    let (models, mut live) = (&context.config.settings.models, Live::default());
    let feeds = || {
        models
            .iter()
            .flat_map(|model| model.all_sources())
            .filter_map(|source| source.feed.as_ref())
    };
    for feed in feeds() {
        match feed {
            Feed::State { entity, attribute } => live.follow(entity, attribute),
            Feed::Series { entity } => live.follow(entity, ""),
            Feed::Weather => {}
        }
    }
    let ((events, mut live), now) = (watch::channel(live), context.host.now.clone());
    let on_event = move |event: &_| events.send_modify(|live| live.take(event, now()));
    let (client, task) = Client::connect(settings, on_event).await?;
    let entities = client.entities().await?;
    let needs_weather =
        context.config.weather.is_none() && feeds().any(|feed| *feed == Feed::Weather);
    let weather = settings.weather.clone().or_else(|| best_weather(&entities));
    let weather = weather.filter(|_| needs_weather);
    let ids = BTreeSet::from_iter(feeds().filter_map(Feed::entity).chain(weather.as_deref()));
    let ids = Vec::from_iter(ids);
    let statistics = client.statistics_of(&ids).await?;
    let followed = Vec::from_iter(ids.iter().copied().filter(|id| !is_external_statistic(id)));
    if !followed.is_empty() {
        client.subscribe(&followed).await?;
        let loaded = timeout(FIRST_STATES_PATIENCE, live.wait_for(|live| live.is_loaded)).await;
        loaded
            .ok()
            .and_then(Result::ok)
            .context("it sends no states")?;
    }
    let home = Connection {
        statistics: statistics
            .into_iter()
            .map(|one| (one.statistic_id.clone(), one))
            .collect(),
        ids: entities
            .into_iter()
            .map(|entity| entity.entity_id)
            .collect(),
        since: context.now(),
        client,
        live,
        weather,
    };
    adopt_facts(context, &home).await?;
    link.send_replace(HomeLink::Up(home.into()));
    context.report(SUBJECT, None);
    task.await??;
    anyhow::bail!("the connection has ended")
}

/// If Home Assistant says something new of the home, has the config read again, before any model is trained.
async fn adopt_facts(context: &Context, home: &Connection) -> anyhow::Result<()> {
    let (config, told): (_, HomeConfig) = (
        &context.config,
        home.client.ask(json!({"type": "get_config"})).await?,
    );
    let mut facts = HomeFacts {
        time_zone: told.time_zone,
        country: told.country,
        place: told.latitude.zip(told.longitude).map(Into::into),
        units: config.home_facts.units.clone(),
    };
    let columns = config
        .settings
        .models
        .iter()
        .flat_map(|model| Column::all(model, &config.home_facts, home));
    for column in columns.filter(|column| !column.sent_unit.is_empty()) {
        facts.units.entry(column.field).or_insert(column.sent_unit);
    }
    if facts == config.home_facts {
        return Ok(());
    }
    match facts.save(&config.state_dir) {
        Ok(()) => {
            info!(
                "reading the config again, with Home Assistant's time zone, country, place and units"
            );
            context.host.reload.notify_one();
            sleep(RELOAD_PATIENCE).await;
        }
        Err(error) => {
            warn!("cannot keep Home Assistant's time zone, country, place and units: {error}")
        }
    }
    Ok(())
}
