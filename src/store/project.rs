//! Writes a whole drain's views, which reads are served from.

use jiff_sqlx::ToSqlx;
use serde_json::to_string;
use sqlx::{PgConnection, query};

use super::{
    codec::{blockers_and_warnings, signed},
    write::Write,
};
use crate::{
    domain::drain::{Drain, NodeIndex, event::Idempotency},
    engine::ports::StoreError,
    wire::{DrainState, DrainStatus},
};

/// Writing this many takes much less than a transaction's idle timeout, and so much less than a lease.
const NODES_AT_ONCE: usize = 200;

/// Writes the drain's own row, and replaces any existing row.
pub async fn drain(db: &mut PgConnection, drain: &Drain, idempotency: Option<&Idempotency>) -> Result<(), StoreError> {
    query!(
        "INSERT INTO drains (id, cluster, requester, requested_at, state, active, open, version, labels,
                             idempotency_key, fingerprint, request, status, reason, concerns)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9::text::jsonb, $10, $11, $12::text::json, $13::text::json, $14,
                 $15::text::json)
         ON CONFLICT (id) DO UPDATE
         SET (cluster, requester, requested_at, state, active, open, version, labels, idempotency_key, fingerprint,
              request, status, reason, concerns) =
             ($2, $3, $4, $5, $6, $7, $8, $9::text::jsonb, $10, $11, $12::text::json, $13::text::json, $14,
              $15::text::json)",
        drain.id.0,
        &*drain.cluster,
        &*drain.requester,
        drain.requested_at.to_sqlx() as jiff_sqlx::Timestamp,
        DrainState::from(drain.state).to_string(),
        !drain.state.has_ended(),
        drain.is_open(),
        signed(drain.version),
        to_string(&drain.request.labels)?,
        idempotency.map(|idempotency| &idempotency.key),
        idempotency.map(|idempotency| &idempotency.fingerprint),
        to_string(&drain.request)?,
        to_string(&DrainStatus::brief(drain))?,
        drain.request.reason.as_deref(),
        blockers_and_warnings(drain)?
    )
    .execute(&mut *db)
    .await?;
    Ok(())
}

/// The drain's nodes, in parts that are quick to write.
pub fn parts(drain: &Drain) -> Vec<Vec<NodeIndex>> {
    drain
        .indexes()
        .collect::<Vec<_>>()
        .chunks(NODES_AT_ONCE)
        .map(<[NodeIndex]>::to_vec)
        .collect()
}

/// Writes these nodes and their pods.
pub async fn nodes(db: &mut PgConnection, drain: &Drain, indexes: &[NodeIndex]) -> Result<(), StoreError> {
    let pods = indexes
        .iter()
        .flat_map(|index| drain.node(*index).pods.keys().map(|uid| (drain, *index, uid)));
    let write = Write::unconditional().nodes(indexes.iter().map(|index| (drain, *index)))?.pods(pods)?;
    write.run(db).await.map(drop)
}
