//! Writes the views that reads are served from.

use std::collections::BTreeSet;

use jiff_sqlx::ToSqlx;
use serde_json::to_string;
use sqlx::{PgConnection, query};

use super::codec::signed;
use crate::{
    domain::{
        drain::{Drain, Slot},
        event::Idempotency,
        names::Uid,
        planner::Batch,
        view::{DrainStatus, NodeView, PodView},
    },
    engine::ports::StoreError,
};

/// Writes the drain and all its nodes, over whatever is there.
pub async fn drain(db: &mut PgConnection, drain: &Drain, idempotency: Option<&Idempotency>) -> Result<(), StoreError> {
    query(
        "INSERT INTO drains (id, cluster, requester, requested_at, state, active, open, version, labels,
                             idempotency_key, fingerprint, request, status, reason, concerns)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9::jsonb, $10, $11, $12::json, $13::json, $14, $15::json)
         ON CONFLICT (id) DO UPDATE
         SET (cluster, requester, requested_at, state, active, open, version, labels, idempotency_key, fingerprint,
              request, status, reason, concerns) =
             ($2, $3, $4, $5, $6, $7, $8, $9::jsonb, $10, $11, $12::json, $13::json, $14, $15::json)",
    )
    .bind(drain.id.0)
    .bind(&*drain.cluster)
    .bind(&*drain.requester)
    .bind(drain.requested_at.to_sqlx())
    .bind(drain.state.to_string())
    .bind(!drain.state.has_ended())
    .bind(drain.is_open())
    .bind(signed(drain.version))
    .bind(to_string(&drain.request.labels)?)
    .bind(idempotency.map(|it| &it.key))
    .bind(idempotency.map(|it| &it.fingerprint))
    .bind(to_string(&drain.request)?)
    .bind(to_string(&DrainStatus::brief(drain))?)
    .bind(&drain.request.reason)
    .bind(concerns(drain)?)
    .execute(&mut *db)
    .await?;
    nodes(db, drain, &drain.slots().collect()).await
}

fn concerns(drain: &Drain) -> Result<String, StoreError> {
    let DrainStatus { blockers, blocker_counts, warnings, .. } = DrainStatus::of(drain);
    Ok(to_string(&(blockers, blocker_counts, warnings))?)
}

/// Whether the drain was still at the version that `batch` follows. If not, nothing is written.
pub async fn status(db: &mut PgConnection, batch: &Batch) -> Result<bool, StoreError> {
    let drain = &batch.after;
    let done = query(
        "UPDATE drains SET state = $3, active = $4, open = $5, version = $6, status = $7::json,
                           concerns = coalesce($8::json, concerns)
         WHERE id = $1 AND version = $2",
    )
    .bind(drain.id.0)
    .bind(signed(batch.before.version))
    .bind(drain.state.to_string())
    .bind(!drain.state.has_ended())
    .bind(drain.is_open())
    .bind(signed(drain.version))
    .bind(to_string(&DrainStatus::brief(drain))?)
    .bind(batch.changes_concerns().then(|| concerns(drain)).transpose()?)
    .execute(db)
    .await?;
    Ok(done.rows_affected() == 1)
}

pub async fn nodes(db: &mut PgConnection, drain: &Drain, slots: &BTreeSet<Slot>) -> Result<(), StoreError> {
    if slots.is_empty() {
        return Ok(());
    }
    let nodes = || slots.iter().map(|slot| drain.node(*slot));
    query(
        "INSERT INTO drain_nodes (drain, slot, name, uid, held, view)
         SELECT $1, slot, name, uid, held, view::json
         FROM unnest($2::bigint[], $3::text[], $4::text[], $5::boolean[], $6::text[]) AS n (slot, name, uid, held, view)
         ON CONFLICT (drain, slot) DO UPDATE SET held = excluded.held, view = excluded.view",
    )
    .bind(drain.id.0)
    .bind(slots.iter().map(|slot| signed(*slot as u64)).collect::<Vec<_>>())
    .bind(nodes().map(|node| &*node.target.name).collect::<Vec<_>>())
    .bind(nodes().map(|node| &*node.target.uid).collect::<Vec<_>>())
    .bind(nodes().map(|node| node.phase.is_held()).collect::<Vec<_>>())
    .bind(nodes().map(|node| to_string(&NodeView::of(node))).collect::<Result<Vec<_>, _>>()?)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn pods(db: &mut PgConnection, drain: &Drain, pods: &BTreeSet<(Slot, &Uid)>) -> Result<(), StoreError> {
    let view = |(slot, uid): &(Slot, &Uid)| Some(PodView::of(drain.node(*slot), drain.node(*slot).pods.get(*uid)?));
    let views: Vec<PodView> = pods.iter().filter_map(view).collect();
    if views.is_empty() {
        return Ok(());
    }
    query(
        "INSERT INTO drain_pods (drain, key, node, state, view)
         SELECT $1, key, node, state, view::json
         FROM unnest($2::text[], $3::text[], $4::text[], $5::text[]) AS p (key, node, state, view)
         ON CONFLICT (drain, key) DO UPDATE SET state = excluded.state, view = excluded.view",
    )
    .bind(drain.id.0)
    .bind(views.iter().map(|view| format!("{}/{}", view.pod, view.pod.uid)).collect::<Vec<_>>())
    .bind(views.iter().map(|view| &*view.node).collect::<Vec<_>>())
    .bind(views.iter().map(|view| view.state.to_string()).collect::<Vec<_>>())
    .bind(views.iter().map(to_string).collect::<Result<Vec<_>, _>>()?)
    .execute(db)
    .await?;
    Ok(())
}
