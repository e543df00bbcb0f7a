//! The events of all drains, in commit order.

use jiff::Timestamp;
use sqlx::{QueryBuilder, query_scalar};

use super::{
    Postgres, Window,
    codec::{EventRow, select_events, signed},
    reads::bound,
};
use crate::{
    domain::{
        names::{Actor, ClusterName, DrainId, Name, NodeName},
        view::EventView,
    },
    engine::ports::StoreError,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventFilter {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// With none, every type.
    pub kinds: Vec<String>,
    pub actor: Option<Actor>,
    pub requester: Option<Actor>,
    pub drain: Option<DrainId>,
    pub clusters: Option<Vec<ClusterName>>,
    pub node: Option<NodeName>,
    pub namespace: Option<Name>,
    /// A name or a UID.
    pub pod: Option<Name>,
    /// Only the events that are about a drain as a whole.
    pub of_drains: bool,
}

impl Postgres {
    /// Every event up to this position has been committed.
    pub async fn last_position(&self) -> Result<u64, StoreError> {
        let position: i64 = query_scalar("SELECT position FROM last_position").fetch_one(&self.readers).await?;
        Ok(position.unsigned_abs())
    }

    pub async fn audit(&self, filter: &EventFilter, window: &Window<u64>) -> Result<Vec<(u64, EventView)>, StoreError> {
        // Only the conditions in use, so that Postgres picks the index that fits them.
        let mut sql = QueryBuilder::new(select_events!("WHERE true"));
        if let Some(after) = window.after {
            sql.push(" AND position > ").push_bind(signed(after));
        }
        for (test, time) in [(" AND time >= ", filter.since), (" AND time < ", filter.until)] {
            if let Some(time) = time {
                sql.push(test).push_bind(bound(time));
            }
        }
        let texts = [
            (" AND actor = ", filter.actor.as_deref()),
            (" AND requester = ", filter.requester.as_deref()),
            (" AND node = ", filter.node.as_deref()),
            (" AND namespace = ", filter.namespace.as_deref()),
        ];
        for (test, text) in texts.into_iter().filter_map(|(test, text)| Some((test, text?))) {
            sql.push(test).push_bind(text);
        }
        if let Some(pod) = filter.pod.as_deref() {
            sql.push(" AND (pod = ").push_bind(pod).push(" OR pod_uid = ").push_bind(pod).push(")");
        }
        if let Some(drain) = filter.drain {
            sql.push(" AND drain = ").push_bind(drain.0);
        }
        if !filter.kinds.is_empty() {
            sql.push(" AND type = ANY (").push_bind(&filter.kinds).push(")");
        }
        if let Some(clusters) = &filter.clusters {
            sql.push(" AND cluster = ANY (")
                .push_bind(clusters.iter().map(|name| &**name).collect::<Vec<_>>())
                .push(")");
        }
        if filter.of_drains {
            sql.push(" AND node IS NULL");
        }
        sql.push(" ORDER BY position LIMIT ").push_bind(i64::from(window.limit));
        // Planned for the values at hand: whether a pod or a month is rare decides everything.
        let rows: Vec<EventRow> = sql.build_query_as().persistent(false).fetch_all(&self.readers).await?;
        rows.into_iter().map(|row| row.into_view().map(|view| (view.position, view))).collect()
    }
}
