//! Writes a whole drain's views, which reads are served from.

use jiff_sqlx::ToSqlx;
use serde_json::to_string;
use sqlx::{PgConnection, query};

use super::{
    codec::{concerns, signed},
    write::Write,
};
use crate::{
    domain::{
        drain::{Drain, NodeIndex, event::Idempotency},
        view::DrainStatus,
    },
    engine::ports::StoreError,
};

/// Few enough to write well within the time that a transaction may idle, and so well within a lease.
const NODES_AT_ONCE: usize = 200;

/// Writes the drain's own row, over whatever is there.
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
