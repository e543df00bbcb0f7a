//! Leases, which say who may change a cluster, and the UID behind each cluster's name. Times are the database's.

use std::time::Duration;

use sqlx::{PgPool, query, query_scalar};
use uuid::Uuid;

use super::codec::texts;
use crate::{
    domain::names::{ClusterName, Uid},
    engine::ports::{Lease, StoreError},
};

pub async fn acquire(
    pool: &PgPool,
    cluster: &ClusterName,
    replica: Uuid,
    term: Duration,
) -> Result<Option<Lease>, StoreError> {
    // The first condition stops the other replicas from locking the row each time they try.
    let epoch = query_scalar!(
        "INSERT INTO clusters AS c (name, holder, epoch, expires_at)
         SELECT $1, $2, 1, clock_timestamp() + make_interval(secs => $3)
         WHERE NOT EXISTS (
             SELECT FROM clusters WHERE name = $1 AND expires_at > clock_timestamp() - CASE
                 WHEN (SELECT count(*) FROM clusters WHERE holder = $2 AND expires_at > clock_timestamp())
                      >= fair_share($2, $1) THEN interval '2 s'
                 ELSE interval '0'
             END
         )
         ON CONFLICT (name) DO UPDATE
         SET holder = $2, epoch = c.epoch + 1, expires_at = clock_timestamp() + make_interval(secs => $3)
         WHERE c.expires_at <= clock_timestamp()
         RETURNING epoch",
        &**cluster,
        replica,
        term.as_secs_f64()
    )
    .fetch_optional(pool)
    .await?;
    Ok(epoch.map(|epoch| Lease { cluster: cluster.clone(), epoch }))
}

pub async fn extend(pool: &PgPool, lease: &Lease, term: Duration) -> Result<bool, StoreError> {
    let done = query!(
        "UPDATE clusters SET expires_at = clock_timestamp() + make_interval(secs => $3) WHERE name = $1 AND epoch = $2",
        &*lease.cluster,
        lease.epoch,
        term.as_secs_f64()
    )
    .execute(pool)
    .await?;
    Ok(done.rows_affected() == 1)
}

pub async fn heartbeat(
    pool: &PgPool,
    replica: Uuid,
    clusters: &[ClusterName],
    term: Duration,
) -> Result<(), StoreError> {
    query!(
        "WITH departed AS (DELETE FROM replicas WHERE id <> $1 AND expires_at < clock_timestamp() - interval '1 hour')
         INSERT INTO replicas (id, clusters, expires_at) VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))
         ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at",
        replica,
        &texts(clusters),
        term.as_secs_f64()
    )
    .execute(pool)
    .await?;
    Ok(())
}

/// Counts the holder's busy leases, and its idle leases up to this one by name. So the holder gives up only the leases
/// above its share, and not all idle ones at once.
pub async fn is_surplus(pool: &PgPool, lease: &Lease) -> Result<bool, StoreError> {
    let surplus = query!(
        "SELECT FROM clusters c
         WHERE name = $1 AND epoch = $2 AND NOT EXISTS (SELECT FROM drains WHERE cluster = $1 AND open)
           AND fair_share(holder, name) < (
               SELECT count(*) FROM clusters o
               WHERE holder = c.holder AND expires_at > clock_timestamp()
                 AND (name <= c.name OR EXISTS (SELECT FROM drains WHERE cluster = o.name AND open))
           )",
        &*lease.cluster,
        lease.epoch
    );
    Ok(surplus.fetch_optional(pool).await?.is_some())
}

pub async fn bind(pool: &PgPool, cluster: &ClusterName, uid: &Uid) -> Result<Uid, StoreError> {
    let known = query_scalar!("SELECT uid FROM clusters WHERE name = $1", &**cluster);
    if let Some(bound) = known.fetch_optional(pool).await?.flatten() {
        return Ok(bound.into());
    }
    let first = query_scalar!(
        r#"INSERT INTO clusters AS c (name, uid) VALUES ($1, $2)
           ON CONFLICT (name) DO UPDATE SET uid = coalesce(c.uid, $2) RETURNING uid AS "uid!""#,
        &**cluster,
        &**uid,
    );
    Ok(first.fetch_one(pool).await?.into())
}
