//! Who may change a cluster, by the database's clock, and which cluster a name means.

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
    // The first condition keeps the losers from locking the row each time they ask.
    let epoch: Option<i64> = query_scalar(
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
    )
    .bind(&**cluster)
    .bind(replica)
    .bind(term.as_secs_f64())
    .fetch_optional(pool)
    .await?;
    Ok(epoch.map(|epoch| Lease { cluster: cluster.clone(), epoch }))
}

pub async fn extend(pool: &PgPool, lease: &Lease, term: Duration) -> Result<bool, StoreError> {
    let done = query(
        "UPDATE clusters SET expires_at = clock_timestamp() + make_interval(secs => $3) WHERE name = $1 AND epoch = $2",
    )
    .bind(&*lease.cluster)
    .bind(lease.epoch)
    .bind(term.as_secs_f64())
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
    query(
        "WITH departed AS (DELETE FROM replicas WHERE id <> $1 AND expires_at < clock_timestamp() - interval '1 hour')
         INSERT INTO replicas (id, clusters, expires_at) VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))
         ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at",
    )
    .bind(replica)
    .bind(texts(clusters))
    .bind(term.as_secs_f64())
    .execute(pool)
    .await?;
    Ok(())
}

/// Counts only the holder's busy leases and those up to this one by name, so that it gives up no more than it has too many.
pub async fn is_surplus(pool: &PgPool, lease: &Lease) -> Result<bool, StoreError> {
    let surplus = query(
        "SELECT FROM clusters c
         WHERE name = $1 AND epoch = $2 AND NOT EXISTS (SELECT FROM drains WHERE cluster = $1 AND open)
           AND fair_share(holder, name) < (
               SELECT count(*) FROM clusters o
               WHERE holder = c.holder AND expires_at > clock_timestamp()
                 AND (name <= c.name OR EXISTS (SELECT FROM drains WHERE cluster = o.name AND open))
           )",
    );
    Ok(surplus.bind(&*lease.cluster).bind(lease.epoch).fetch_optional(pool).await?.is_some())
}

pub async fn bind(pool: &PgPool, cluster: &ClusterName, uid: &Uid) -> Result<Uid, StoreError> {
    let known = query_scalar("SELECT uid FROM clusters WHERE name = $1 AND uid IS NOT NULL");
    let bound: String = match known.bind(&**cluster).fetch_optional(pool).await? {
        Some(bound) => bound,
        None => {
            let first = query_scalar(
                "INSERT INTO clusters AS c (name, uid) VALUES ($1, $2)
                 ON CONFLICT (name) DO UPDATE SET uid = coalesce(c.uid, $2) RETURNING uid",
            );
            first.bind(&**cluster).bind(&**uid).fetch_one(pool).await?
        }
    };
    Ok(bound.into())
}
