//! `ebbtide serve`: connects the parts, and stops them in order.

use std::{net::TcpListener, sync::Arc, time::Duration};

use actix_web::{App, HttpServer, middleware::from_fn, web::Data};
use anyhow::Context;
use futures::future::join;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    select,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing::info;
use uuid::Uuid;

use super::{config::Config, settings::Settings, startup::LocalResources, telemetry, tls};
use crate::{
    api::{self, Api, Authenticator, Limits},
    dashboard,
    engine::{Engine, system_clock},
    webhooks,
};

/// Longer than proxies and clients keep an idle connection, so that the server never closes one that they are reusing.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

pub async fn serve(settings: Settings) -> anyhow::Result<()> {
    let _telemetry = telemetry::init(settings.log_format)?;
    settings.check()?;
    let config = Config::read(settings.config.as_deref())?;
    let (issuers, receivers) = (config.issuers()?, config.receivers()?);
    let tls = settings.tls_cert.as_deref().zip(settings.tls_key.as_deref());
    let tls = tls.map(|(certificate, key)| tls::server_config(certificate, key)).transpose()?;
    allow_many_connections();
    let stop = stop_on_signal()?;
    let listen = settings.listen.trim();
    let cannot_listen = || format!("cannot listen on {listen:?} (EBBTIDE_LISTEN)");
    // Tries the address now, so that a wrong address is reported before the wait for Postgres.
    drop(TcpListener::bind(listen).with_context(cannot_listen)?);
    let mut local = LocalResources::default();
    let start = async {
        anyhow::Ok((config.connect(&settings).await?, local.admin_token(&settings)?, local.store(&settings).await?))
    };
    let Some((clusters, admin_token, store)) = stop.run_until_cancelled(start).await.transpose()? else {
        return Ok(());
    };
    let engine = Engine {
        replica: Uuid::now_v7(),
        store: Arc::new(store.clone()),
        clusters,
        policy: settings.policy(store.installation()),
        clock: system_clock(),
    };
    info!(installation = %engine.policy.installation.0, "connected to Postgres");
    let limits = Limits::new(settings.max_requests_per_second, settings.max_streams, engine.clusters.keys().cloned());
    webhooks::register(&store, &receivers).await?;
    let authenticator = Authenticator { admin_token, store: store.clone(), issuers };
    let api = Data::new(Api::new(engine.clone(), store.clone(), authenticator, limits, stop.clone()));
    let shared = api.clone();
    let server = HttpServer::new(move || {
        App::new()
            .wrap(from_fn(api::observe))
            .wrap(from_fn(api::finish_on_disconnect))
            .configure(dashboard::configure)
            .configure(|config| api::configure(config, shared.clone()))
    })
    .keep_alive(KEEP_ALIVE)
    // Otherwise a waiting request whose caller has left would count against the limits until its timeout.
    .h1_allow_half_closed(false)
    .shutdown_signal(stop.clone().cancelled_owned())
    .shutdown_timeout(5);
    let (scheme, server) = match tls {
        Some(tls) => ("https", server.bind_rustls_0_23(listen, tls)),
        None => ("http", server.bind(listen)),
    };
    let server = server.with_context(cannot_listen)?;
    let address = server.addrs().first().copied().with_context(cannot_listen)?;
    if let Some(folder) = &mut local.folder {
        folder.publish_address(scheme, address)?;
    }
    info!("listening on {scheme}://{address}");

    // When any part ends, all the others stop too.
    let http = async {
        let _stop = stop.drop_guard_ref();
        server.run().await
    };
    let database = async {
        let _stop = stop.drop_guard_ref();
        stop.run_until_cancelled(local.failure()).await.map_or(Ok(()), Err)
    };
    let notices = stop.run_until_cancelled(join(webhooks::run(&store, &receivers), api.tail.follow(&store)));
    let (served, drained, stored, _) = tokio::join!(http, engine.run(stop.clone()), database, notices);
    stored?;
    drained.context("a worker crashed")?;
    Ok(served?)
}

/// The usual soft limit of 1,024 open files is lower than the number of streams that a replica accepts.
fn allow_many_connections() {
    let raise = |(soft, hard): (u64, u64)| setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(65_536)), hard);
    let _best_effort = getrlimit(Resource::RLIMIT_NOFILE).and_then(raise);
}

fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        info!("stopping");
        trigger.cancel();
    });
    Ok(stop)
}
