use std::time::Duration;

use actix_web::{HttpResponse, get, web::Data};
use tokio::time::timeout;

use crate::{
    api::{
        http::problem::{ApiError, Reply},
        state::Api,
    },
    metrics::METRICS,
    wire::{Health, Problem, ProblemCode},
};

/// Prometheus gives a scrape 10 s by default. If Postgres hangs, the other metrics must still arrive in time.
const GAUGES_TIMEOUT: Duration = Duration::from_secs(4);

fn healthy() -> HttpResponse {
    HttpResponse::Ok().json(Health { version: env!("CARGO_PKG_VERSION").into() })
}

/// Check that the server is alive
#[utoipa::path(tag = "health", responses((status = 200, description = "The server is alive.", body = Health)))]
#[get("/healthz")]
pub async fn alive() -> HttpResponse {
    healthy()
}

/// Check that the server can take calls
///
/// True when Postgres answers. The server needs no lease and no cluster for this.
#[utoipa::path(tag = "health", responses(
    (status = 200, description = "The server can take calls.", body = Health),
    (status = 503, description = "Postgres does not answer.", body = Problem, content_type = "application/problem+json"),
))]
#[get("/readyz")]
pub async fn ready(api: Data<Api>) -> Reply {
    api.store.ping().await?;
    Ok(healthy())
}

/// Get the metrics
///
/// For Prometheus. They name clusters, but no pod, node or drain.
#[utoipa::path(tag = "health", responses((status = 200, description = "OpenMetrics text.", body = String, content_type = "application/openmetrics-text")))]
#[get("/metrics")]
pub async fn metrics(api: Data<Api>) -> Reply {
    let gauges = timeout(GAUGES_TIMEOUT, api.drain_gauges()).await.ok().flatten();
    let text = METRICS
        .render(gauges.as_deref())
        .map_err(|error| ApiError::new(ProblemCode::Internal, error))?;
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(text))
}
