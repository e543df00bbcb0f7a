use actix_web::{
    get,
    web::{Data, Path},
};

use crate::{
    api::{
        http::{extract::Query, paging, problem::Reply},
        state::Api,
    },
    store::PodFilter,
    wire::{DrainId, Page, PodQuery, PodView},
};

/// List a drain's pods
///
/// By namespace and name. A node's pods appear when its turn comes.
#[utoipa::path(tag = "drains", operation_id = "list_pods", params(("id" = DrainId, Path), PodQuery),
    responses((status = 200, description = "A page of pods.", body = Page<PodView>)))]
#[get("/drains/{id}/pods")]
pub async fn list(api: Data<Api>, id: Path<DrainId>, query: Query<PodQuery>) -> Reply {
    let PodQuery { node, state, search, after, limit } = query.0;
    let window = paging::window(after.as_deref(), limit)?;
    api.require_drain(*id).await?;
    Ok(paging::page(api.store.pods(*id, &PodFilter { node, state, search }, &window).await?))
}
