//! `ebbtide serve`: connects the parts, and stops them in order.

use std::sync::Arc;

use actix_web::{App, HttpServer, web::Data};
use anyhow::Context;
use tokio::{
    select,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing::info;
use tracing_actix_web::TracingLogger;
use uuid::Uuid;

use super::{Settings, telemetry};
use crate::{
    api::{self, AdminToken, Api},
    cluster::{Access, Kubernetes},
    engine::{Engine, ports::Cluster, system_clock},
    store::Postgres,
};

pub async fn serve(settings: Settings) -> anyhow::Result<()> {
    telemetry::init();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let cluster: Arc<dyn Cluster> = Arc::new(Kubernetes::connect(&Access::default()).await?);
    let store = Postgres::connect(&settings.database_url).await?;
    let engine = Engine {
        replica: Uuid::now_v7(),
        store: Arc::new(store.clone()),
        clusters: [(settings.cluster_name.trim().into(), cluster)].into(),
        policy: settings.policy(),
        clock: system_clock(),
    };
    let stop = CancellationToken::new();
    let admin_token = AdminToken::new(&settings.admin_token);
    let api = Data::new(Api { engine: engine.clone(), store, admin_token, stop: stop.clone() });
    let server = HttpServer::new(move || {
        App::new().wrap(TracingLogger::default()).configure(|config| api::configure(config, api.clone()))
    })
    .shutdown_signal(stop.clone().cancelled_owned())
    .shutdown_timeout(5)
    .bind(settings.listen.trim())
    .with_context(|| format!("cannot listen on {:?} (EBBTIDE_LISTEN)", settings.listen))?;
    info!("listening on http://{}", settings.listen);

    let signals = async {
        select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = stop.cancelled() => {}
        }
        stop.cancel();
    };
    // Whichever part ends, the other must not run on alone.
    let http = async {
        let _stop = stop.drop_guard_ref();
        server.run().await
    };
    let (served, drained, ()) = tokio::join!(http, engine.run(stop.clone()), signals);
    drained.context("a worker crashed")?;
    Ok(served?)
}
