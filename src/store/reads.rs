//! Queries. Each list is ordered by a key that is also its cursor.

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use sqlx::{PgConnection, PgExecutor, PgPool, query, query_as, query_scalar};
use tracing::warn;

use super::{
    codec::{EventRow, HistoryRow, drain_status, node_view, signed, texts},
    paging::{RowSize, Slice, Window},
    postgres::Postgres,
};
use crate::{
    domain::{
        backoff::Backoffs,
        drain::event::{Event, Recorded, Target},
        names::{Actor, ClusterName, DrainId, NodeName, Uid},
    },
    engine::ports::{Keyed, StoreError},
    wire::{DrainState, DrainStatus, DrainView, EventView, NodeView, PodState, PodView},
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
        let head = query!("SELECT version, open FROM drains WHERE id = $1", id.0)
            .fetch_optional(&self.readers)
            .await?;
        Ok(head.map(|row| (row.version.unsigned_abs(), row.open)))
    }

    pub async fn count_drains(&self) -> Result<Vec<(ClusterName, DrainState, i64)>, StoreError> {
        let rows = query!(r#"SELECT cluster, state, count(*) AS "count!" FROM drains GROUP BY cluster, state"#);
        let rows = rows.fetch_all(&self.readers).await?.into_iter();
        Ok(rows
            .filter_map(|row| Some((row.cluster.into(), row.state.parse().ok()?, row.count)))
            .collect())
    }

    pub async fn active_drains(&self) -> Result<Vec<DrainStatus>, StoreError> {
        let rows = query!(
            r#"SELECT status::text AS "status!", concerns::text AS "concerns!" FROM drains WHERE open AND active"#
        );
        let rows = rows.fetch_all(&self.readers).await?;
        rows.iter().map(|row| drain_status(&row.status, &row.concerns)).collect()
    }

    /// The newest first.
    pub async fn drains(
        &self,
        filter: &DrainFilter,
        window: &Window<DrainId>,
    ) -> Result<Slice<DrainId, DrainView>, StoreError> {
        let clusters = filter.clusters.as_ref().map(texts);
        let rows = query_as!(
            DrainRow,
            r#"SELECT status::text AS "status!", concerns::text AS "concerns!", request::text AS "request!" FROM drains
               WHERE ($1::uuid IS NULL OR id < $1) AND ($3::text IS NULL OR state = $3)
                 AND ($4::text[] IS NULL OR cluster = ANY ($4)) AND ($5::text IS NULL OR requester = $5)
                 AND ($6::text IS NULL OR id IN (SELECT drain FROM drain_nodes WHERE name = $6))
                 AND ($7::text IS NULL OR labels ->> $7 = $8)
                 AND ($9::timestamptz IS NULL OR requested_at >= $9) AND ($10::timestamptz IS NULL OR requested_at < $10)
                 AND ($11::text IS NULL OR $11 IN (left(id::text, length($11)), right(id::text, length($11))))
               ORDER BY id DESC LIMIT $2"#,
            window.after.map(|id| id.0),
            window.rows(),
            filter.state.map(|state| state.to_string()),
            clusters.as_deref(),
            filter.requester.as_deref(),
            filter.node.as_deref(),
            filter.label.as_ref().map(|(key, _)| key),
            filter.label.as_ref().map(|(_, value)| value),
            filter.since.map(time_bound) as Option<jiff_sqlx::Timestamp>,
            filter.until.map(time_bound) as Option<jiff_sqlx::Timestamp>,
            filter.id_part.as_deref(),
        );
        window
            .read(&self.readers, rows, |row| row.view().map(|view| (view.status.id, view)))
            .await
    }

    /// In the order in which they start.
    pub async fn nodes(&self, id: DrainId, window: &Window<i32>) -> Result<Slice<i32, NodeView>, StoreError> {
        let rows = query_as!(
            ViewRow::<i32>,
            r#"SELECT slot AS key, view::text AS "view!" FROM drain_nodes
               WHERE drain = $1 AND slot > $2 ORDER BY slot LIMIT $3"#,
            id.0,
            window.after.unwrap_or(-1),
            window.rows(),
        );
        window.read(&self.readers, rows, |row| Ok((row.key, node_view(&row.view)?))).await
    }

    pub async fn pods(
        &self,
        id: DrainId,
        filter: &PodFilter,
        window: &Window<String>,
    ) -> Result<Slice<String, PodView>, StoreError> {
        let rows = query_as!(
            ViewRow::<String>,
            r#"SELECT key, view::text AS "view!" FROM drain_pods
               WHERE drain = $1 AND key > $2 AND ($4::text IS NULL OR node = $4) AND ($5::text IS NULL OR state = $5)
                 AND ($6::text IS NULL OR strpos(split_part(key, '/', 1) || '/' || split_part(key, '/', 2), $6) > 0)
               ORDER BY key LIMIT $3"#,
            id.0,
            window.after.as_deref().unwrap_or_default(),
            window.rows(),
            filter.node.as_deref(),
            filter.state.map(|state| state.to_string()),
            filter.search.as_deref(),
        );
        window
            .read(&self.readers, rows, |row| Ok((row.key, serde_json::from_str(&row.view)?)))
            .await
    }

    pub async fn events(&self, id: DrainId, window: &Window<u64>) -> Result<Slice<u64, EventView>, StoreError> {
        let rows = query_as!(
            EventRow,
            r#"SELECT position, drain, seq, time AS "time: _", type AS kind, actor, requester, cluster, node, namespace,
                      pod, pod_uid, data::text AS "data!", (SELECT reason FROM drains WHERE id = drain) AS reason
               FROM events WHERE drain = $1 AND seq > $2 ORDER BY seq LIMIT $3"#,
            id.0,
            signed(window.after.unwrap_or_default()),
            window.rows(),
        );
        window.read(&self.readers, rows, |row| row.into_view().map(|view| (view.seq, view))).await
    }
}

/// A time for a filter. Postgres refuses jiff's earliest times, and no drain is older than the Unix epoch.
pub fn time_bound(time: Timestamp) -> jiff_sqlx::Timestamp {
    time.max(Timestamp::UNIX_EPOCH).to_sqlx()
}

/// The view of a node or a pod, with the key that orders its list.
struct ViewRow<K> {
    key: K,
    view: String,
}

impl<K> RowSize for ViewRow<K> {
    fn bytes(&self) -> usize {
        self.view.len()
    }
}

struct DrainRow {
    status: String,
    concerns: String,
    request: String,
}

impl RowSize for DrainRow {
    fn bytes(&self) -> usize {
        self.status.len() + self.concerns.len() + self.request.len()
    }
}

impl DrainRow {
    fn view(&self) -> Result<DrainView, StoreError> {
        Ok(DrainView {
            status: drain_status(&self.status, &self.concerns)?,
            request: serde_json::from_str(&self.request)?,
        })
    }
}

/// The drain gets no new event from anybody else until this transaction ends.
pub async fn lock_drain(db: &mut PgConnection, id: DrainId) -> Result<(), StoreError> {
    query!("SELECT FROM drains WHERE id = $1 FOR UPDATE", id.0).execute(db).await?;
    Ok(())
}

pub async fn drain(db: impl PgExecutor<'_>, id: DrainId) -> Result<Option<DrainView>, StoreError> {
    let row = query_as!(
        DrainRow,
        r#"SELECT status::text AS "status!", concerns::text AS "concerns!", request::text AS "request!"
           FROM drains WHERE id = $1"#,
        id.0,
    );
    row.fetch_optional(db).await?.map(|row| row.view()).transpose()
}

pub async fn node(db: impl PgExecutor<'_>, id: DrainId, name: &NodeName) -> Result<Option<NodeView>, StoreError> {
    let view =
        query_scalar!(r#"SELECT view::text AS "view!" FROM drain_nodes WHERE drain = $1 AND name = $2"#, id.0, &**name);
    view.fetch_optional(db).await?.as_deref().map(node_view).transpose()
}

pub async fn pod(db: impl PgExecutor<'_>, id: DrainId, uid: &Uid) -> Result<Option<PodView>, StoreError> {
    let view = query_scalar!(
        r#"SELECT view::text AS "view!" FROM drain_pods WHERE drain = $1 AND split_part(key, '/', 3) = $2"#,
        id.0,
        &**uid,
    );
    Ok(view.fetch_optional(db).await?.map(|view| serde_json::from_str(&view)).transpose()?)
}

pub async fn holders(
    pool: &PgPool,
    cluster: &ClusterName,
    nodes: &[NodeName],
) -> Result<Vec<(DrainView, Vec<NodeName>)>, StoreError> {
    let rows = query!(
        r#"SELECT status::text AS "status!", concerns::text AS "concerns!", request::text AS "request!",
                  ARRAY(SELECT name FROM drain_nodes WHERE drain = d.id) AS "names!"
           FROM drains d
           WHERE cluster = $1 AND open AND active AND id IN (SELECT drain FROM drain_nodes WHERE name = ANY ($2))
           ORDER BY id DESC"#,
        &**cluster,
        &texts(nodes),
    );
    let mut holders = Vec::new();
    for row in rows.fetch_all(pool).await? {
        let drain = DrainRow { status: row.status, concerns: row.concerns, request: row.request };
        holders.push((drain.view()?, row.names.into_iter().map(Into::into).collect()));
    }
    Ok(holders)
}

pub async fn held(
    db: impl PgExecutor<'_>,
    cluster: &ClusterName,
    nodes: &[&Target],
) -> Result<Vec<(NodeName, DrainId)>, StoreError> {
    let rows = query!(
        "SELECT n.name, n.drain FROM drains d
         JOIN drain_nodes n ON n.drain = d.id AND n.held
         JOIN unnest($2::text[], $3::text[]) AS t (name, uid) ON (t.name, t.uid) = (n.name, n.uid)
         WHERE d.cluster = $1 AND d.open AND d.active ORDER BY n.drain DESC, n.slot",
        &**cluster,
        &texts(nodes.iter().map(|node| &node.name)),
        &texts(nodes.iter().map(|node| &node.uid)),
    );
    Ok(rows
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|row| (row.name.into(), DrainId(row.drain)))
        .collect())
}

pub async fn keyed(db: impl PgExecutor<'_>, requester: &Actor, key: &str) -> Result<Option<Keyed>, StoreError> {
    let row = query!(
        r#"SELECT fingerprint AS "fingerprint!", status::text AS "status!", concerns::text AS "concerns!",
                  request::text AS "request!"
           FROM drains WHERE requester = $1 AND idempotency_key = $2"#,
        &**requester,
        key,
    );
    let Some(row) = row.fetch_optional(db).await? else { return Ok(None) };
    let drain = DrainRow { status: row.status, concerns: row.concerns, request: row.request };
    Ok(Some(Keyed { fingerprint: row.fingerprint, drain: drain.view()? }))
}

pub async fn open_drains(pool: &PgPool, cluster: &ClusterName) -> Result<Vec<(DrainId, u64)>, StoreError> {
    let rows = query!("SELECT id, version FROM drains WHERE cluster = $1 AND open", &**cluster)
        .fetch_all(pool)
        .await?;
    Ok(rows.into_iter().map(|row| (DrainId(row.id), row.version.unsigned_abs())).collect())
}

pub async fn backoffs(pool: &PgPool, cluster: &ClusterName) -> Result<Backoffs, StoreError> {
    let rows = query_as!(
        HistoryRow,
        r#"SELECT seq, time AS "time: _", format, actor, type AS kind, data::text AS "data!", node, namespace, pod, pod_uid
           FROM events WHERE cluster = $1 AND type IN ('capacity_backed_off', 'capacity_recovered') ORDER BY position"#,
        &**cluster,
    );
    let mut backoffs = Backoffs::default();
    for row in rows.fetch_all(pool).await? {
        match row.into_recorded().map(|recorded| recorded.event) {
            Ok(Event::Drain(event)) => backoffs.evolve(&event),
            Ok(_) => {}
            // A forgotten backoff costs a few placeholders, which is no reason to stop the cluster's drains.
            Err(error) => warn!(%error, "an event about a capacity backoff cannot be read, and is skipped"),
        }
    }
    Ok(backoffs)
}

pub async fn history(db: impl PgExecutor<'_>, id: DrainId, after: u64) -> Result<Vec<Recorded>, StoreError> {
    let rows = query_as!(
        HistoryRow,
        r#"SELECT seq, time AS "time: _", format, actor, type AS kind, data::text AS "data!", node, namespace, pod, pod_uid
           FROM events WHERE drain = $1 AND seq > $2 ORDER BY seq LIMIT $3"#,
        id.0,
        signed(after),
        REPLAY_CHUNK,
    );
    // Rows are decoded as they arrive, while Postgres reads the next ones.
    rows.fetch(db).map(|row| row?.into_recorded()).try_collect().await
}
