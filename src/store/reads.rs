//! Queries. Each list is ordered by a key that is also its cursor.

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use serde::de::DeserializeOwned;
use sqlx::{Decode, FromRow, PgExecutor, PgPool, Row, Type, postgres::PgRow, query, query_as, query_scalar};
use uuid::Uuid;

use super::{
    Postgres, Slice, Window,
    codec::{drain_status, event_view, recorded, select_events, select_history, signed, texts},
};
use crate::{
    domain::{
        capacity::Backoffs,
        drain::{
            DrainState, PodState,
            event::{Event, Recorded, Target},
        },
        names::{Actor, ClusterName, DrainId, NodeName, Uid},
        view::{DrainStatus, DrainView, EventView, NodeView, PodView},
    },
    engine::ports::{Keyed, StoreError},
};

const REPLAY_CHUNK: i64 = 10_000;

#[derive(Debug, Default)]
pub struct DrainFilter {
    pub state: Option<DrainState>,
    pub clusters: Option<Vec<ClusterName>>,
    pub node: Option<NodeName>,
    pub requester: Option<Actor>,
    /// The start or the end of the id.
    pub id_part: Option<String>,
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
        Ok(head
            .fetch_optional(&self.readers)
            .await?
            .map(|(version, open)| (version.unsigned_abs(), open)))
    }

    pub async fn count_drains(&self) -> Result<Vec<(ClusterName, DrainState, i64)>, StoreError> {
        let rows = query_as::<_, (String, String, i64)>("SELECT cluster, state, count(*) FROM drains GROUP BY 1, 2");
        let rows = rows.fetch_all(&self.readers).await?.into_iter();
        Ok(rows
            .filter_map(|(cluster, state, count)| Some((cluster.into(), state.parse().ok()?, count)))
            .collect())
    }

    pub async fn active_drains(&self) -> Result<Vec<DrainStatus>, StoreError> {
        let rows =
            query_as::<_, (String, String)>("SELECT status::text, concerns::text FROM drains WHERE open AND active");
        rows.fetch_all(&self.readers)
            .await?
            .iter()
            .map(|(status, concerns)| drain_status(status, concerns))
            .collect()
    }

    /// The newest first.
    pub async fn drains(
        &self,
        filter: &DrainFilter,
        window: &Window<DrainId>,
    ) -> Result<Slice<DrainId, DrainView>, StoreError> {
        let rows = query(
            "SELECT status::text, concerns::text, request::text FROM drains
             WHERE ($1::uuid IS NULL OR id < $1) AND ($3::text IS NULL OR state = $3)
               AND ($4::text[] IS NULL OR cluster = ANY ($4)) AND ($5::text IS NULL OR requester = $5)
               AND ($6::text IS NULL OR id IN (SELECT drain FROM drain_nodes WHERE name = $6))
               AND ($7::text IS NULL OR labels ->> $7 = $8)
               AND ($9::timestamptz IS NULL OR requested_at >= $9) AND ($10::timestamptz IS NULL OR requested_at < $10)
               AND ($11::text IS NULL OR $11 IN (left(id::text, length($11)), right(id::text, length($11))))
             ORDER BY id DESC LIMIT $2",
        )
        .bind(window.after.map(|id| id.0))
        .bind(window.rows())
        .bind(filter.state.map(|state| state.to_string()))
        .bind(filter.clusters.as_ref().map(texts))
        .bind(filter.requester.as_deref())
        .bind(filter.node.as_deref())
        .bind(filter.label.as_ref().map(|(key, _)| key))
        .bind(filter.label.as_ref().map(|(_, value)| value))
        .bind(filter.since.map(bound))
        .bind(filter.until.map(bound))
        .bind(filter.id_part.as_deref());
        window
            .read(&self.readers, rows, |row| DrainRow::from_row(row)?.view().map(|view| (view.status.id, view)))
            .await
    }

    /// In the order in which they start.
    pub async fn nodes(&self, id: DrainId, window: &Window<i32>) -> Result<Slice<i32, NodeView>, StoreError> {
        let rows =
            query("SELECT slot, view::text FROM drain_nodes WHERE drain = $1 AND slot > $2 ORDER BY slot LIMIT $3")
                .bind(id.0)
                .bind(window.after.unwrap_or(-1))
                .bind(window.rows());
        window.read(&self.readers, rows, keyed_view).await
    }

    pub async fn pods(
        &self,
        id: DrainId,
        filter: &PodFilter,
        window: &Window<String>,
    ) -> Result<Slice<String, PodView>, StoreError> {
        let rows = query(
            "SELECT key, view::text FROM drain_pods
             WHERE drain = $1 AND key > $2 AND ($4::text IS NULL OR node = $4) AND ($5::text IS NULL OR state = $5)
               AND ($6::text IS NULL OR strpos(split_part(key, '/', 1) || '/' || split_part(key, '/', 2), $6) > 0)
             ORDER BY key LIMIT $3",
        )
        .bind(id.0)
        .bind(window.after.as_deref().unwrap_or_default())
        .bind(window.rows())
        .bind(filter.node.as_deref())
        .bind(filter.state.map(|state| state.to_string()))
        .bind(filter.search.as_deref());
        window.read(&self.readers, rows, keyed_view).await
    }

    pub async fn events(&self, id: DrainId, window: &Window<u64>) -> Result<Slice<u64, EventView>, StoreError> {
        let rows = query(select_events!("WHERE drain = $1 AND seq > $2 ORDER BY seq LIMIT $3"));
        let rows = rows.bind(id.0).bind(signed(window.after.unwrap_or_default())).bind(window.rows());
        window.read(&self.readers, rows, |row| event_view(row).map(|view| (view.seq, view))).await
    }
}

/// Postgres knows no time as early as jiff's earliest, and no drain is older than the epoch.
pub fn bound(time: Timestamp) -> jiff_sqlx::Timestamp {
    time.max(Timestamp::UNIX_EPOCH).to_sqlx()
}

/// A row of a key and a view.
fn keyed_view<K, V>(row: &PgRow) -> Result<(K, V), StoreError>
where
    K: Type<sqlx::Postgres> + for<'a> Decode<'a, sqlx::Postgres>,
    V: DeserializeOwned,
{
    Ok((row.try_get(0)?, serde_json::from_str(row.try_get(1)?)?))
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
    Ok(row
        .bind(id.0)
        .bind(&**name)
        .fetch_optional(db)
        .await?
        .map(|view| serde_json::from_str(&view))
        .transpose()?)
}

pub async fn pod(db: impl PgExecutor<'_>, id: DrainId, uid: &Uid) -> Result<Option<PodView>, StoreError> {
    let row = query_scalar::<_, String>(
        "SELECT view::text FROM drain_pods WHERE drain = $1 AND split_part(key, '/', 3) = $2",
    );
    Ok(row
        .bind(id.0)
        .bind(&**uid)
        .fetch_optional(db)
        .await?
        .map(|view| serde_json::from_str(&view))
        .transpose()?)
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
    .bind(texts(nodes))
    .fetch_all(pool)
    .await?;
    let holder = |row: &PgRow| {
        let names: Vec<String> = row.try_get("names")?;
        Ok((DrainRow::from_row(row)?.view()?, names.into_iter().map(Into::into).collect()))
    };
    rows.iter().map(holder).collect()
}

pub async fn held(
    db: impl PgExecutor<'_>,
    cluster: &ClusterName,
    nodes: &[&Target],
) -> Result<Vec<(NodeName, DrainId)>, StoreError> {
    let rows = query_as::<_, (String, Uuid)>(
        "SELECT n.name, n.drain FROM drains d
         JOIN drain_nodes n ON n.drain = d.id AND n.held
         JOIN unnest($2::text[], $3::text[]) AS t (name, uid) ON (t.name, t.uid) = (n.name, n.uid)
         WHERE d.cluster = $1 AND d.open AND d.active ORDER BY n.drain DESC, n.slot",
    )
    .bind(&**cluster)
    .bind(texts(nodes.iter().map(|node| &node.name)))
    .bind(texts(nodes.iter().map(|node| &node.uid)));
    Ok(rows
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|(node, holder)| (node.into(), DrainId(holder)))
        .collect())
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
    Ok(rows
        .fetch_all(pool)
        .await?
        .into_iter()
        .map(|(id, version)| (DrainId(id), version.unsigned_abs()))
        .collect())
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
