//! Queries. Each list is ordered by a key that is also its cursor.

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use serde::de::DeserializeOwned;
use sqlx::{FromRow, PgExecutor, PgPool, Row, postgres::PgRow, query, query_as, query_scalar};
use uuid::Uuid;

use super::{
    Postgres,
    codec::{EventRow, drain_status, recorded, select_events, select_history, signed},
};
use crate::{
    domain::{
        capacity::Backoffs,
        drain::{DrainState, PodState},
        event::{Event, Recorded},
        names::{Actor, ClusterName, DrainId, NodeName, Uid},
        view::{DrainView, EventView, NodeView, PodView},
    },
    engine::ports::{Keyed, StoreError},
};

const REPLAY_CHUNK: i64 = 10_000;

/// Up to `limit` items whose key comes after `after`.
#[derive(Clone, Debug)]
pub struct Window<K> {
    pub after: Option<K>,
    pub limit: u32,
}

#[derive(Debug, Default)]
pub struct DrainFilter {
    pub state: Option<DrainState>,
    pub clusters: Option<Vec<ClusterName>>,
    pub node: Option<NodeName>,
    pub requester: Option<Actor>,
    pub label: Option<(String, String)>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub struct PodFilter {
    pub node: Option<NodeName>,
    pub state: Option<PodState>,
    pub search: Option<String>,
}

impl Postgres {
    pub async fn drain(&self, id: DrainId) -> Result<Option<DrainView>, StoreError> {
        drain(&self.readers, id).await
    }

    pub async fn node(&self, id: DrainId, name: &NodeName) -> Result<Option<NodeView>, StoreError> {
        node(&self.readers, id, name).await
    }

    /// The drain's version and whether more events are to be expected, if there is such a drain.
    pub async fn head(&self, id: DrainId) -> Result<Option<(u64, bool)>, StoreError> {
        let head = query_as::<_, (i64, bool)>("SELECT version, open FROM drains WHERE id = $1").bind(id.0);
        Ok(head.fetch_optional(&self.readers).await?.map(|(version, open)| (version.unsigned_abs(), open)))
    }

    pub async fn count_drains(&self) -> Result<Vec<(ClusterName, DrainState, i64)>, StoreError> {
        let rows = query_as::<_, (String, String, i64)>("SELECT cluster, state, count(*) FROM drains GROUP BY 1, 2");
        let rows = rows.fetch_all(&self.readers).await?.into_iter();
        Ok(rows.filter_map(|(cluster, state, count)| Some((cluster.into(), state.parse().ok()?, count))).collect())
    }

    /// The newest first.
    pub async fn drains(
        &self,
        filter: &DrainFilter,
        window: &Window<DrainId>,
    ) -> Result<Vec<(DrainId, DrainView)>, StoreError> {
        let rows: Vec<DrainRow> = query_as(
            "SELECT status::text, concerns::text, request::text FROM drains
             WHERE ($1::uuid IS NULL OR id < $1) AND ($3::text IS NULL OR state = $3)
               AND ($4::text[] IS NULL OR cluster = ANY ($4)) AND ($5::text IS NULL OR requester = $5)
               AND ($6::text IS NULL OR id IN (SELECT drain FROM drain_nodes WHERE name = $6))
               AND ($7::text IS NULL OR labels ->> $7 = $8)
               AND ($9::timestamptz IS NULL OR requested_at >= $9) AND ($10::timestamptz IS NULL OR requested_at < $10)
             ORDER BY id DESC LIMIT $2",
        )
        .bind(window.after.map(|id| id.0))
        .bind(i64::from(window.limit))
        .bind(filter.state.map(|state| state.to_string()))
        .bind(filter.clusters.as_ref().map(|names| names.iter().map(|name| &**name).collect::<Vec<_>>()))
        .bind(filter.requester.as_deref())
        .bind(filter.node.as_deref())
        .bind(filter.label.as_ref().map(|(key, _)| key))
        .bind(filter.label.as_ref().map(|(_, value)| value))
        .bind(filter.since.map(bound))
        .bind(filter.until.map(bound))
        .fetch_all(&self.readers)
        .await?;
        rows.iter().map(|row| row.view().map(|view| (view.status.id, view))).collect()
    }

    /// In the order in which they start.
    pub async fn nodes(&self, id: DrainId, window: &Window<i32>) -> Result<Vec<(i32, NodeView)>, StoreError> {
        let rows =
            query_as("SELECT slot, view::text FROM drain_nodes WHERE drain = $1 AND slot > $2 ORDER BY slot LIMIT $3")
                .bind(id.0)
                .bind(window.after.unwrap_or(-1))
                .bind(i64::from(window.limit));
        parse_views(rows.fetch_all(&self.readers).await?)
    }

    pub async fn pods(
        &self,
        id: DrainId,
        filter: &PodFilter,
        window: &Window<String>,
    ) -> Result<Vec<(String, PodView)>, StoreError> {
        let rows = query_as(
            "SELECT key, view::text FROM drain_pods
             WHERE drain = $1 AND key > $2 AND ($4::text IS NULL OR node = $4) AND ($5::text IS NULL OR state = $5)
               AND ($6::text IS NULL OR strpos(split_part(key, '/', 1) || '/' || split_part(key, '/', 2), $6) > 0)
             ORDER BY key LIMIT $3",
        )
        .bind(id.0)
        .bind(window.after.as_deref().unwrap_or_default())
        .bind(i64::from(window.limit))
        .bind(filter.node.as_deref())
        .bind(filter.state.map(|state| state.to_string()))
        .bind(filter.search.as_deref());
        parse_views(rows.fetch_all(&self.readers).await?)
    }

    pub async fn events(&self, id: DrainId, window: &Window<u64>) -> Result<Vec<(u64, EventView)>, StoreError> {
        let rows = query_as(select_events!("WHERE drain = $1 AND seq > $2 ORDER BY seq LIMIT $3"));
        let rows = rows.bind(id.0).bind(signed(window.after.unwrap_or_default())).bind(i64::from(window.limit));
        let rows: Vec<EventRow> = rows.fetch_all(&self.readers).await?;
        rows.into_iter().map(|row| row.into_view().map(|view| (view.seq, view))).collect()
    }
}

/// Postgres knows no time as early as jiff's earliest, and no drain is older than the epoch.
pub fn bound(time: Timestamp) -> jiff_sqlx::Timestamp {
    time.max(Timestamp::UNIX_EPOCH).to_sqlx()
}

fn parse_views<K, V: DeserializeOwned>(rows: Vec<(K, String)>) -> Result<Vec<(K, V)>, StoreError> {
    rows.into_iter().map(|(key, view)| Ok((key, serde_json::from_str(&view)?))).collect()
}

#[derive(FromRow)]
struct DrainRow {
    status: String,
    concerns: String,
    request: String,
}

impl DrainRow {
    fn view(&self) -> Result<DrainView, StoreError> {
        Ok(DrainView {
            status: drain_status(&self.status, &self.concerns)?,
            request: serde_json::from_str(&self.request)?,
        })
    }
}

pub async fn drain(db: impl PgExecutor<'_>, id: DrainId) -> Result<Option<DrainView>, StoreError> {
    let row = query_as::<_, DrainRow>("SELECT status::text, concerns::text, request::text FROM drains WHERE id = $1")
        .bind(id.0);
    row.fetch_optional(db).await?.map(|row| row.view()).transpose()
}

pub async fn node(db: impl PgExecutor<'_>, id: DrainId, name: &NodeName) -> Result<Option<NodeView>, StoreError> {
    let row = query_scalar::<_, String>("SELECT view::text FROM drain_nodes WHERE drain = $1 AND name = $2");
    Ok(row.bind(id.0).bind(&**name).fetch_optional(db).await?.map(|view| serde_json::from_str(&view)).transpose()?)
}

pub async fn pod(db: impl PgExecutor<'_>, id: DrainId, uid: &Uid) -> Result<Option<PodView>, StoreError> {
    let row = query_scalar::<_, String>(
        "SELECT view::text FROM drain_pods WHERE drain = $1 AND split_part(key, '/', 3) = $2",
    );
    Ok(row.bind(id.0).bind(&**uid).fetch_optional(db).await?.map(|view| serde_json::from_str(&view)).transpose()?)
}

pub async fn holders(
    pool: &PgPool,
    cluster: &ClusterName,
    nodes: &[NodeName],
) -> Result<Vec<(DrainView, Vec<NodeName>)>, StoreError> {
    let rows = query(
        "SELECT status::text, concerns::text, request::text, ARRAY(SELECT name FROM drain_nodes WHERE drain = d.id) AS names
         FROM drains d
         WHERE cluster = $1 AND open AND active AND id IN (SELECT drain FROM drain_nodes WHERE name = ANY ($2))
         ORDER BY id DESC",
    )
    .bind(&**cluster)
    .bind(nodes.iter().map(|name| &**name).collect::<Vec<_>>())
    .fetch_all(pool)
    .await?;
    let holder = |row: &PgRow| {
        let names: Vec<String> = row.try_get("names")?;
        Ok((DrainRow::from_row(row)?.view()?, names.into_iter().map(Into::into).collect()))
    };
    rows.iter().map(holder).collect()
}

pub async fn keyed(db: impl PgExecutor<'_>, requester: &Actor, key: &str) -> Result<Option<Keyed>, StoreError> {
    let row = query(
        "SELECT fingerprint, status::text, concerns::text, request::text FROM drains WHERE requester = $1 AND idempotency_key = $2",
    )
    .bind(&**requester)
    .bind(key)
    .fetch_optional(db)
    .await?;
    row.map(|row| Ok(Keyed { fingerprint: row.try_get("fingerprint")?, drain: DrainRow::from_row(&row)?.view()? }))
        .transpose()
}

pub async fn open_drains(pool: &PgPool, cluster: &ClusterName) -> Result<Vec<(DrainId, u64)>, StoreError> {
    let rows =
        query_as::<_, (Uuid, i64)>("SELECT id, version FROM drains WHERE cluster = $1 AND open").bind(&**cluster);
    Ok(rows.fetch_all(pool).await?.into_iter().map(|(id, version)| (DrainId(id), version.unsigned_abs())).collect())
}

pub async fn backoffs(pool: &PgPool, cluster: &ClusterName) -> Result<Backoffs, StoreError> {
    let rows = query(select_history!(
        "WHERE cluster = $1 AND type IN ('capacity_backed_off', 'capacity_recovered') ORDER BY position"
    ));
    let mut backoffs = Backoffs::default();
    for row in rows.bind(&**cluster).fetch_all(pool).await? {
        if let Event::Drain(event) = recorded(&row)?.event {
            backoffs.evolve(&event);
        }
    }
    Ok(backoffs)
}

pub async fn history(db: impl PgExecutor<'_>, id: DrainId, after: u64) -> Result<Vec<Recorded>, StoreError> {
    let rows = query(select_history!("WHERE drain = $1 AND seq > $2 ORDER BY seq LIMIT $3"));
    // Decoded as they arrive, while Postgres reads on.
    let rows = rows.bind(id.0).bind(signed(after)).bind(REPLAY_CHUNK).fetch(db);
    rows.map(|row| recorded(&row?)).try_collect().await
}
