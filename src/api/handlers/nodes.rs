use actix_web::{
    HttpResponse, get,
    web::{Data, Path},
};

use crate::{
    api::{
        http::{
            extract::Query,
            paging,
            problem::{ApiError, Reply},
        },
        state::Api,
    },
    wire::{DrainId, NodeName, NodeView, Page, PageQuery, ProblemCode, WaitQuery},
};

/// List a drain's nodes
///
/// In the order in which they start.
#[utoipa::path(tag = "drains", operation_id = "list_nodes", params(("id" = DrainId, Path), PageQuery),
    responses((status = 200, description = "A page of nodes.", body = Page<NodeView>)))]
#[get("/drains/{id}/nodes")]
pub async fn list(api: Data<Api>, id: Path<DrainId>, query: Query<PageQuery>) -> Reply {
    let window = paging::window(query.0.after.as_deref(), query.0.limit)?;
    api.require_drain(*id).await?;
    Ok(paging::page(api.store.nodes(*id, &window).await?))
}

/// Get one node of a drain
#[utoipa::path(tag = "drains", operation_id = "get_node",
    params(("id" = DrainId, Path), ("node" = NodeName, Path), WaitQuery),
    responses((status = 200, description = "The node.", body = NodeView)))]
#[get("/drains/{id}/nodes/{node}")]
pub async fn get(api: Data<Api>, path: Path<(DrainId, NodeName)>, query: Query<WaitQuery>) -> Reply {
    let (id, name) = path.into_inner();
    let missing = || ApiError::new(ProblemCode::NotFound, format!("there is no drain {id} with a node named {name}"));
    let read = async || api.store.node(id, &name).await?.ok_or_else(missing);
    Ok(HttpResponse::Ok().json(api.wait_for_end(id, query.0.wait, read, |node| node.phase.has_ended()).await?))
}
