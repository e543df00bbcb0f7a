use actix_web::{HttpResponse, post, web::Data};

use crate::{
    api::{http::problem::Reply, state::Api},
    wire::Rebuilt,
};

/// Rebuild the projections
///
/// Replays every drain's events, and rewrites the tables that reads are served from. Drains continue meanwhile.
#[utoipa::path(tag = "admin", responses((status = 200, description = "All are rebuilt.", body = Rebuilt)))]
#[post("/admin/rebuild")]
pub async fn rebuild(api: Data<Api>) -> Reply {
    Ok(HttpResponse::Ok().json(Rebuilt { drains: api.store.rebuild().await? }))
}
