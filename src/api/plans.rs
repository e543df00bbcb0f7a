use actix_web::{HttpResponse, post, web::Data};

use super::{Api, extract::Body, problem::Reply};
use crate::wire::{DrainRequest, Plan};

/// Plan a drain
///
/// What the same request would do, found by running the real planner on fresh reads. Nothing is changed.
#[utoipa::path(tag = "drains", operation_id = "plan_drain", request_body = DrainRequest,
    responses((status = 200, description = "The plan.", body = Plan)))]
#[post("/plans")]
pub async fn create(api: Data<Api>, body: Body<DrainRequest>) -> Reply {
    Ok(HttpResponse::Ok().json(api.engine.plan(body.0).await?))
}
