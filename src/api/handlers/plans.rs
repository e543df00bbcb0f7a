use actix_web::{
    HttpResponse, post,
    web::{Data, ReqData},
};

use crate::{
    api::{
        auth::Caller,
        http::{extract::Body, problem::Reply},
        state::{Api, limits::ClusterRead},
    },
    wire::{DrainRequest, Plan},
};

/// Plan a drain
///
/// What the same request would do, found by running the real planner on fresh reads. Nothing is changed.
#[utoipa::path(tag = "drains", operation_id = "plan_drain", request_body = DrainRequest,
    responses((status = 200, description = "The plan.", body = Plan)))]
#[post("/plans")]
pub async fn create(api: Data<Api>, caller: ReqData<Caller>, body: Body<DrainRequest>) -> Reply {
    let cluster = api.check_reach(&caller, &body.0)?;
    let request = body.0.checked()?;
    let _turn = api.limits.turn_to_read(ClusterRead::Plan, &cluster, &request).await?;
    Ok(HttpResponse::Ok().json(Plan::from(api.engine.plan(request).await?)))
}
