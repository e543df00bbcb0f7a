use actix_web::{HttpResponse, get, web::Data};

use super::{Api, problem::Reply};
use crate::wire::{Health, Problem};

fn healthy() -> HttpResponse {
    HttpResponse::Ok().json(Health { version: env!("CARGO_PKG_VERSION").into() })
}

/// Check that the server is alive
#[utoipa::path(tag = "health", responses((status = 200, description = "It is.", body = Health)))]
#[get("/healthz")]
pub async fn alive() -> HttpResponse {
    healthy()
}

/// Check that the server can take calls
///
/// It can when Postgres answers. It needs no lease, and no cluster.
#[utoipa::path(tag = "health", responses(
    (status = 200, description = "It can.", body = Health),
    (status = 503, description = "Postgres does not answer.", body = Problem, content_type = "application/problem+json"),
))]
#[get("/readyz")]
pub async fn ready(api: Data<Api>) -> Reply {
    api.store.ping().await?;
    Ok(healthy())
}
