//! `/metrics`. Series are labelled by model and never by instance, so a fleet adds none.

use std::sync::atomic::AtomicU64;

use angd_core::engine::ModelStatus;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::encoding::prometheus_text::{CONTENT_TYPE, encode};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::{Backend, Health, Question};

type MetricLabels = Vec<(&'static str, String)>;

pub async fn scrape(State(backend): State<Backend>) -> Result<impl IntoResponse, StatusCode> {
    let answer = backend.ask(Question::Models).await;
    // Counts from only some of a cluster's engines would look like a restart.
    let models = answer
        .filter(|answer| !answer.is_partial)
        .map(|answer| answer.models);
    let mut registry = Registry::with_prefix("angd");
    daemon(&mut registry, &(backend.health)(), models.is_some());
    per_model(&mut registry, &models.unwrap_or_default());
    let mut text = String::new();
    encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text))
}

fn daemon(registry: &mut Registry, health: &Health, answered: bool) {
    let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    registry.register("build", "The version of angd", version);
    let uptime = ConstGauge::new(health.uptime_seconds as i64);
    registry.register("uptime_seconds", "Time since angd started", uptime);

    let mut flag = |name, help, on: bool| {
        registry.register(name, help, ConstGauge::new(i64::from(on)));
    };
    let help = "1 while angd is connected and subscribed";
    flag("broker_connected", help, health.broker_problem.is_none());
    let help = "1 while the engine makes progress and answers";
    flag("engine_responsive", help, answered && !health.engine_stuck);
    let help = "1 while the state folder can be written";
    flag("state_writable", help, health.disk_problem.is_none());
    let help = "0 if the last reload was refused";
    let reloaded = health.config_problem.is_none();
    flag("config_last_reload_successful", help, reloaded);

    if let Some(cluster) = &health.cluster {
        let help = "1 while this node can use JetStream";
        flag("cluster_connected", help, cluster.problem.is_none());
        let nodes = ConstGauge::new(cluster.nodes.len() as i64);
        registry.register("cluster_nodes", "Nodes in the cluster", nodes);
        let help = "Partitions that no node serves";
        let unserved = ConstGauge::new(cluster.unserved as i64);
        registry.register("cluster_partitions_unserved", help, unserved);
    }

    let mut count = |name, help, count: u64| {
        registry.register(name, help, ConstCounter::new(count));
    };
    let help = "Connections to the broker after the first";
    count("broker_reconnects", help, health.reconnects);
    let help = "Messages taken from the broker";
    count("messages_received", help, health.messages_received);
    let help = "Events left out because they kill the process";
    count("events_skipped", help, health.events_skipped);
    let help = "Predictions sent to the broker";
    count("predictions_published", help, health.predictions_published);
    let help = "Predictions that were not delivered, for any reason";
    count("predictions_dropped", help, health.predictions_dropped);

    let undelivered = Family::<MetricLabels, Counter>::default();
    for one in &health.undelivered {
        let labels = vec![("reason", one.reason.clone())];
        undelivered.get_or_create(&labels).inc_by(one.count);
    }
    let help = "Predictions that were not delivered, by reason";
    registry.register("predictions_undelivered", help, undelivered);
}

fn per_model(registry: &mut Registry, models: &[ModelStatus]) {
    let mut counter = |name, help| {
        let family = Family::<MetricLabels, Counter>::default();
        registry.register(name, help, family.clone());
        move |labels: &MetricLabels, count| family.get_or_create(labels).inc_by(count)
    };
    let readings = counter("model_readings", "Readings accepted");
    let learned = counter("model_samples_learned", "Labelled samples learned");
    let predictions = counter("model_predictions", "Predictions made");
    let dropped = counter("model_dropped", "Messages and values not used, by reason");
    let fallbacks = counter("model_fallbacks", "Returns to the last good weights");
    let raised = counter("model_alarms_raised", "Alarms that have begun");

    let mut gauge = |name, help| {
        let family = Family::<MetricLabels, Gauge<f64, AtomicU64>>::default();
        registry.register(name, help, family.clone());
        move |labels: &MetricLabels, value| family.get_or_create(labels).set(value)
    };
    let alarms = gauge("model_alarms", "Instances whose alarm is up");
    let instances = gauge("model_instances", "Instances, by state");
    let help = "Instances that do no better than the baseline";
    let no_better = gauge("model_instances_no_better", help);
    let help = "Recent error in the target's unit, or a classifier's share of wrong answers";
    let error = gauge("model_error", help);
    let help = "The same error for the best of the simple guesses";
    let baseline = gauge("model_baseline_error", help);
    let help = "Share of recent labels inside the 90% interval";
    let coverage = gauge("model_coverage_ratio", help);

    for model in models {
        let labels = vec![("model", model.name.clone())];
        let with = |name, value: &str| [labels.clone(), vec![(name, value.into())]].concat();
        readings(&labels, model.readings);
        learned(&labels, model.learned);
        predictions(&labels, model.predictions);
        fallbacks(&labels, model.fallbacks);
        for one in &model.dropped {
            dropped(&with("reason", one.reason.name()), one.count);
        }
        instances(&with("state", "waiting"), model.waiting as f64);
        instances(&with("state", "warming_up"), model.warming_up as f64);
        instances(&with("state", "predicting"), model.predicting as f64);
        instances(&with("state", "stale"), model.stale as f64);
        no_better(&labels, model.no_better as f64);
        if let Some(watch) = &model.watch {
            alarms(&labels, watch.up as f64);
            raised(&labels, watch.raised);
        }
        if let Some(score) = model.score {
            error(&labels, score.error);
            baseline(&labels, score.baseline);
            if let Some(share) = score.coverage {
                coverage(&labels, share);
            }
        }
    }
}
