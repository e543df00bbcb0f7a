//! What a check needs to know about a drain's nodes, without a replay.

use std::collections::{HashMap, HashSet};

use sqlx::{query, query_scalar};

use super::{codec::node_view, postgres::Postgres};
use crate::{
    domain::names::{DrainId, NodeName, Uid},
    engine::ports::StoreError,
    wire::NodeView,
};

pub struct NodeRecord {
    pub view: NodeView,
    pub is_release_requested: bool,
    /// The pods that are left or unconfirmed.
    pub named_pods: HashSet<Uid>,
}

impl Postgres {
    /// All the drain's nodes in the order in which they start, or `only` one node.
    pub async fn node_records(&self, id: DrainId, only: Option<&str>) -> Result<Vec<NodeRecord>, StoreError> {
        // In this order, a release that is carried out between the reads shows in at least one of them.
        let releasing = self.pending_releases(id, only).await?;
        let views = query_scalar!(
            r#"SELECT view::text AS "view!" FROM drain_nodes
               WHERE drain = $1 AND ($2::text IS NULL OR name = $2) ORDER BY slot"#,
            id.0,
            only,
        );
        let views = views.fetch_all(&self.readers).await?;
        let views = views.iter().map(|view| node_view(view)).collect::<Result<Vec<_>, _>>()?;
        let has_named_pods = views.iter().any(|view| view.pods.left + view.pods.unconfirmed > 0);
        let mut named = if has_named_pods { self.named_pods(id, only).await? } else { HashMap::new() };
        let record = |view: NodeView| NodeRecord {
            is_release_requested: releasing.contains(&view.name),
            named_pods: named.remove(&view.name).unwrap_or_default(),
            view,
        };
        Ok(views.into_iter().map(record).collect())
    }

    /// A node's view shows a release only once the worker has carried it out, so this has to ask the events.
    ///
    /// Only an open drain has such a release, and callers' events have a small index of their own. A request does not
    /// apply to a node that became done, or returned from another drain, after the request.
    async fn pending_releases(&self, id: DrainId, only: Option<&str>) -> Result<HashSet<NodeName>, StoreError> {
        let names = query_scalar!(
            "WITH requests AS MATERIALIZED (
                 SELECT node, max(position) AS position FROM events
                 WHERE (SELECT open FROM drains WHERE id = $1) AND drain = $1 AND actor <> 'ebbtide'
                   AND type IN ('release_requested', 'node_release_requested')
                 GROUP BY node)
             SELECT n.name FROM drain_nodes n JOIN requests r ON r.node IS NULL OR r.node = n.name
             WHERE n.drain = $1 AND n.held AND ($2::text IS NULL OR n.name = $2) AND NOT EXISTS (
                 SELECT FROM events later
                 WHERE later.node = n.name AND later.position > r.position AND later.drain = $1
                   AND later.type IN ('node_phase_changed', 'node_marked'))",
            id.0,
            only,
        );
        Ok(names.fetch_all(&self.readers).await?.into_iter().map(Into::into).collect())
    }

    async fn named_pods(&self, id: DrainId, only: Option<&str>) -> Result<HashMap<NodeName, HashSet<Uid>>, StoreError> {
        let rows = query!(
            r#"SELECT node, split_part(key, '/', 3) AS "uid!" FROM drain_pods
               WHERE drain = $1 AND ($2::text IS NULL OR node = $2) AND state IN ('left', 'unconfirmed')"#,
            id.0,
            only,
        );
        let mut named: HashMap<NodeName, HashSet<Uid>> = HashMap::new();
        for row in rows.fetch_all(&self.readers).await? {
            named.entry(row.node.into()).or_default().insert(row.uid.into());
        }
        Ok(named)
    }
}
