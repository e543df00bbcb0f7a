//! The events of all drains, in commit order.

use jiff::Timestamp;
use sqlx::{FromRow, QueryBuilder, query_scalar};

use super::{
    codec::{EventRow, signed, texts},
    paging::{Slice, Window},
    postgres::Postgres,
    reads::time_bound,
};
use crate::{
    domain::names::{Actor, ClusterName, DrainId, Name, NodeName},
    engine::ports::StoreError,
    wire::EventView,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventFilter {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Empty means every type.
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

impl EventFilter {
    /// Whether [`Postgres::audit`] would return `event`.
    pub fn matches(&self, event: &EventView) -> bool {
        let Self { since, until, kinds, actor, requester, drain, clusters, node, namespace, pod, of_drains } = self;
        let event_pod = event.pod.as_ref();
        since.is_none_or(|since| event.time >= since)
            && until.is_none_or(|until| event.time < until)
            && (kinds.is_empty() || kinds.contains(&event.kind))
            && actor.as_ref().is_none_or(|actor| *actor == event.actor)
            && requester.as_ref().is_none_or(|requester| *requester == event.requester)
            && drain.is_none_or(|drain| drain == event.drain)
            && clusters.as_ref().is_none_or(|clusters| clusters.contains(&event.cluster))
            && (node.is_none() || *node == event.node)
            && namespace.as_ref().is_none_or(|name| event_pod.is_some_and(|pod| pod.namespace == *name))
            && pod
                .as_deref()
                .is_none_or(|wanted| event_pod.is_some_and(|pod| *pod.name == *wanted || *pod.uid == *wanted))
            && !(*of_drains && event.node.is_some())
    }
}

impl Postgres {
    /// Every event up to this position has been committed.
    pub async fn last_position(&self) -> Result<u64, StoreError> {
        let position = query_scalar!("SELECT position FROM last_position").fetch_one(&self.readers).await?;
        Ok(position.unsigned_abs())
    }

    pub async fn audit(&self, filter: &EventFilter, window: &Window<u64>) -> Result<Slice<u64, EventView>, StoreError> {
        // Only the conditions in use, so that Postgres picks the index that fits them.
        let mut sql = QueryBuilder::new(
            "SELECT position, drain, seq, time, type AS kind, actor, requester, cluster, node, namespace, pod, pod_uid,
                    data::text, (SELECT reason FROM drains WHERE id = drain) AS reason
             FROM events WHERE true",
        );
        if let Some(after) = window.after {
            sql.push(" AND position > ").push_bind(signed(after));
        }
        for (test, time) in [(" AND time >= ", filter.since), (" AND time < ", filter.until)] {
            if let Some(time) = time {
                sql.push(test).push_bind(time_bound(time));
            }
        }
        let equal = [
            (" AND actor = ", filter.actor.as_deref()),
            (" AND requester = ", filter.requester.as_deref()),
            (" AND node = ", filter.node.as_deref()),
            (" AND namespace = ", filter.namespace.as_deref()),
        ];
        for (test, text) in equal.into_iter().filter_map(|(test, text)| Some((test, text?))) {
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
            sql.push(" AND cluster = ANY (").push_bind(texts(clusters)).push(")");
        }
        if filter.of_drains {
            sql.push(" AND node IS NULL");
        }
        sql.push(" ORDER BY position LIMIT ").push_bind(window.rows());
        let is_indexed = filter.of_drains || *filter == EventFilter::default();
        let pool = if is_indexed { &self.readers } else { &self.searchers };
        // Not a prepared statement: the best query plan depends on how rare the pod or the period is.
        let rows = sql.build().persistent(false).try_map(|row| EventRow::from_row(&row));
        window.read(pool, rows, |row| row.into_view().map(|view| (view.position, view))).await
    }
}
