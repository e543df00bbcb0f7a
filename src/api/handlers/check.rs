use std::collections::HashSet;

use actix_web::{
    HttpResponse, get,
    http::header::{CacheControl, CacheDirective},
    web::{Data, Path},
};

use crate::{
    api::{
        http::{
            extract::Query,
            problem::{ApiError, Reply, no_such_drain},
        },
        state::{Api, limits::ClusterRead},
    },
    domain::{
        drain::command::Rejection,
        switch_off::{DrainedNode, Scope},
    },
    engine::CreateError,
    store::NodeRecord,
    wire::{Check, CheckFailure, CheckQuery, DrainId, NodeName, ProblemCode, UnknownFields},
};

/// Check that a drain's nodes can be switched off
///
/// Reads the cluster afresh, and changes nothing. A node passes if it is deleted, or if it is done, still cordoned, and
/// has only pods that the drain leaves or names as unconfirmed. Without `node`, the nodes that a rolling drain has
/// released pass too, and a node that has joined a retired pool fails if it has pods to move. The status is 200 either
/// way: look at `passed`.
#[utoipa::path(tag = "drains", operation_id = "check_drain", params(("id" = DrainId, Path), CheckQuery),
    responses((status = 200, description = "The result of the check.", body = Check)))]
#[get("/drains/{id}/check")]
pub async fn get(api: Data<Api>, id: Path<DrainId>, query: Query<CheckQuery>) -> Reply {
    let (id, only) = (*id, query.0.node);
    let drain = api.store.drain(id).await?.ok_or_else(|| no_such_drain(id))?;
    let unknown = || Rejection::needs_later_release("a part of the drain's request");
    let request = drain.request.exact().ok_or_else(unknown)?;
    let cluster = &drain.status.cluster;
    // A cluster that this replica does not manage has no queue. The engine refuses to read such a cluster.
    let _turn = match api.engine.clusters.get(cluster) {
        Some(_) => Some(api.limits.turn_to_read(ClusterRead::Check, cluster, request).await?),
        None => None,
    };

    let checked_at = (api.engine.clock)();
    let records = api.store.node_records(id, only.as_deref()).await?;
    let scope = match only {
        Some(name) if records.is_empty() => {
            return Err(ApiError::new(ProblemCode::NotFound, format!("drain {id} has no node named {name}")));
        }
        Some(_) => Scope::Node,
        None => Scope::Drain,
    };
    let nodes = records.into_iter().map(drained_node).collect::<Result<Vec<_>, _>>()?;
    let hazards = api.engine.check(cluster, request, scope, &nodes).await.map_err(CreateError::from)?;

    let is_active = !drain.status.state.has_ended();
    let handed_over: HashSet<&NodeName> = nodes
        .iter()
        .filter(|node| node.facts.handed_over_to.is_some())
        .map(|node| &node.facts.name)
        .collect();
    let failures = hazards.iter().map(|(node, hazard)| {
        let is_held = is_active && !handed_over.contains(node);
        CheckFailure::of(node, hazard, is_held.then_some(id))
    });
    let check = Check {
        passed: hazards.is_empty(),
        checked_at,
        wish: drain.status.wish,
        failures: failures.collect(),
        unknown: UnknownFields::default(),
    };
    Ok(HttpResponse::Ok().insert_header(CacheControl(vec![CacheDirective::NoStore])).json(check))
}

fn drained_node(NodeRecord { view, is_release_requested, named_pods }: NodeRecord) -> Result<DrainedNode, Rejection> {
    Ok(DrainedNode { facts: view.facts()?, uid: view.uid, is_release_requested, named_pods })
}
