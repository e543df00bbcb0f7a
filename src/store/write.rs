//! Puts events and their views into one statement.
//!
//! A statement is one round trip and needs no transaction, so a worker that freezes holds no lock.

use std::collections::BTreeSet;

use jiff_sqlx::ToSqlx;
use serde_json::to_string;
use sqlx::{Encode, PgExecutor, Postgres, QueryBuilder, Type, postgres::PgHasArrayType};
use uuid::Uuid;

use super::{
    codec::{FORMAT, concerns, encode, signed},
    signals::CHANGES,
};
use crate::{
    domain::{
        drain::{Drain, NodeIndex, event::Recorded},
        names::{DrainId, Uid},
        reconcile::Batch,
        view::{DrainStatus, NodeView, PodView},
    },
    engine::ports::{Commit, Lease, StoreError},
};

/// Every part reads from `allowed`, which has one row or none. So the locks are taken in one order: cluster, drains,
/// global position.
pub struct Write(QueryBuilder<Postgres>);

impl Write {
    /// For a transaction that has locked the drain, or is creating it.
    pub fn unconditional() -> Self {
        Self(QueryBuilder::new("WITH lease AS (SELECT), allowed AS (SELECT)"))
    }

    /// Writes only if the lease has not passed on, and each drain is still at the version that its batch follows.
    pub fn fenced(lease: &Lease, batches: &[Batch]) -> Self {
        let mut write = Self(QueryBuilder::new("WITH lease AS (SELECT FROM clusters WHERE name = "));
        write
            .0
            .push_bind(&*lease.cluster)
            .push(" AND epoch = ")
            .push_bind(lease.epoch)
            .push(" FOR SHARE)");
        write.0.push(", unchanged AS (SELECT FROM drains JOIN unnest(");
        write.column(batches.iter().map(|batch| batch.before.id.0), ", ");
        write.column(batches.iter().map(|batch| signed(batch.before.version)), ") AS b (id, version)");
        write
            .0
            .push(" USING (id, version) WHERE EXISTS (SELECT FROM lease) FOR UPDATE OF drains)");
        write.0.push(", allowed AS (SELECT WHERE (SELECT count(*) FROM unchanged) = ");
        write.0.push_bind(signed(batches.len() as u64)).push(")");
        write
    }

    fn statuses(mut self, batches: &[Batch]) -> Result<Self, StoreError> {
        let drains = || batches.iter().map(|batch| &batch.after);
        let changed_concerns =
            |batch: &Batch| batch.changes_blockers_or_warnings().then(|| concerns(&batch.after)).transpose();
        self.0.push(
            ", statuses AS (
                 UPDATE drains d SET state = b.state, active = b.active, open = b.open, version = b.version,
                                     status = b.status::json, concerns = coalesce(b.concerns::json, d.concerns)
                 FROM allowed, unnest(",
        );
        self.column(drains().map(|drain| drain.id.0), ", ");
        self.column(drains().map(|drain| drain.state.to_string()), ", ");
        self.column(drains().map(|drain| !drain.state.has_ended()), ", ");
        self.column(drains().map(Drain::is_open), ", ");
        self.column(drains().map(|drain| signed(drain.version)), ", ");
        self.column(all(drains().map(|drain| to_string(&DrainStatus::brief(drain))))?, ", ");
        self.column(all(batches.iter().map(changed_concerns))?, ")");
        self.0
            .push(" AS b (id, state, active, open, version, status, concerns) WHERE d.id = b.id");
        self.0.push(" RETURNING pg_notify(").push_bind(CHANGES).push(", d.id::text))");
        Ok(self)
    }

    pub fn nodes<'a>(mut self, nodes: impl Iterator<Item = (&'a Drain, NodeIndex)>) -> Result<Self, StoreError> {
        let nodes: Vec<_> = nodes.map(|(drain, index)| (drain.id, index, drain.node(index))).collect();
        if nodes.is_empty() {
            return Ok(self);
        }
        self.0.push(
            ", nodes AS (
                 INSERT INTO drain_nodes (drain, slot, name, uid, held, view)
                 SELECT drain, slot, name, uid, held, view::json FROM allowed, unnest(",
        );
        self.column(nodes.iter().map(|(id, ..)| id.0), ", ");
        self.column(nodes.iter().map(|(_, index, _)| signed(*index as u64)), ", ");
        self.column(nodes.iter().map(|(.., node)| &*node.target.name), ", ");
        self.column(nodes.iter().map(|(.., node)| &*node.target.uid), ", ");
        self.column(nodes.iter().map(|(.., node)| node.phase.is_held()), ", ");
        self.column(all(nodes.iter().map(|(.., node)| to_string(&NodeView::of(node))))?, ")");
        self.0.push(
            " AS n (drain, slot, name, uid, held, view)
                 ON CONFLICT (drain, slot) DO UPDATE SET held = excluded.held, view = excluded.view)",
        );
        Ok(self)
    }

    pub fn pods<'a>(mut self, pods: impl Iterator<Item = (&'a Drain, NodeIndex, &'a Uid)>) -> Result<Self, StoreError> {
        let view = |(drain, index, uid): (&Drain, NodeIndex, &Uid)| {
            Some((drain.id, PodView::of(drain.node(index), drain.node(index).pods.get(uid)?)))
        };
        let pods: Vec<(DrainId, PodView)> = pods.filter_map(view).collect();
        if pods.is_empty() {
            return Ok(self);
        }
        self.0.push(
            ", pods AS (
                 INSERT INTO drain_pods (drain, key, node, state, view)
                 SELECT drain, key, node, state, view::json FROM allowed, unnest(",
        );
        self.column(pods.iter().map(|(id, _)| id.0), ", ");
        self.column(pods.iter().map(|(_, view)| format!("{}/{}", view.pod, view.pod.uid)), ", ");
        self.column(pods.iter().map(|(_, view)| &*view.node), ", ");
        self.column(pods.iter().map(|(_, view)| view.state.to_string()), ", ");
        self.column(all(pods.iter().map(|(_, view)| to_string(view)))?, ")");
        self.0.push(
            " AS p (drain, key, node, state, view)
                 ON CONFLICT (drain, key) DO UPDATE SET state = excluded.state, view = excluded.view)",
        );
        Ok(self)
    }

    pub fn events<'a>(mut self, events: impl Iterator<Item = (DrainId, &'a Recorded)>) -> Result<Self, StoreError> {
        let (drains, events): (Vec<Uuid>, Vec<&Recorded>) = events.map(|(id, recorded)| (id.0, recorded)).unzip();
        if events.is_empty() {
            return Ok(self);
        }
        let (kinds, data): (Vec<String>, Vec<String>) =
            events.iter().map(|it| encode(&it.event)).collect::<Result<_, _>>()?;
        let (count, pods) = (signed(events.len() as u64), || events.iter().map(|it| it.event.pod()));
        self.0
            .push(", taken AS (UPDATE last_position SET position = position + ")
            .push_bind(count);
        self.0.push(" FROM allowed RETURNING position - ").push_bind(count).push(" AS base)");
        self.0.push(
            ", appended AS (
                 INSERT INTO events (position, drain, seq, time, type, actor, requester, cluster, node, namespace, pod,
                                     pod_uid, data, format)
                 SELECT base + place, d.id, seq, time, type, actor, d.requester, d.cluster, node, namespace, pod,
                        pod_uid, data::json, ",
        );
        self.0.push_bind(FORMAT).push(" FROM taken, unnest(");
        self.column(drains, ", ");
        self.column(events.iter().map(|it| signed(it.seq)), ", ");
        self.column(events.iter().map(|it| it.time.to_sqlx()), ", ");
        self.column(kinds, ", ");
        self.column(events.iter().map(|it| &*it.actor), ", ");
        self.column(events.iter().map(|it| it.event.node().map(|node| &**node)), ", ");
        self.column(pods().map(|pod| Some(&*pod?.namespace)), ", ");
        self.column(pods().map(|pod| Some(&*pod?.name)), ", ");
        self.column(pods().map(|pod| Some(&*pod?.uid)), ", ");
        self.column(data, ")");
        self.0.push(
            " WITH ORDINALITY AS e (drain, seq, time, type, actor, node, namespace, pod, pod_uid, data, place)
                 JOIN drains d ON d.id = e.drain)",
        );
        Ok(self)
    }

    /// Everything that `batches` changed.
    pub fn batches(self, batches: &[Batch]) -> Result<Self, StoreError> {
        let nodes = batches.iter().flat_map(|batch| {
            let indexes: BTreeSet<NodeIndex> = slotted(batch).map(|(index, _)| index).collect();
            (&indexes | &batch.refreshed).into_iter().map(|index| (&batch.after, index))
        });
        let pods = batches.iter().flat_map(|batch| {
            let pods: BTreeSet<_> =
                slotted(batch).filter_map(|(index, it)| Some((index, &it.event.pod()?.uid))).collect();
            pods.into_iter().map(|(index, uid)| (&batch.after, index, uid))
        });
        let events = batches.iter().flat_map(|batch| batch.events.iter().map(|it| (batch.after.id, it)));
        self.statuses(batches)?.nodes(nodes)?.pods(pods)?.events(events)
    }

    pub async fn run(mut self, db: impl PgExecutor<'_>) -> Result<Commit, StoreError> {
        self.0.push(" SELECT EXISTS (SELECT FROM lease), EXISTS (SELECT FROM allowed)");
        Ok(match self.0.build_query_as::<(bool, bool)>().fetch_one(db).await? {
            (false, _) => Commit::LeaseLost,
            (true, false) => Commit::Conflict,
            (true, true) => Commit::Done,
        })
    }

    /// Binds one array, and goes on with `then`.
    fn column<'a, T>(&mut self, values: impl IntoIterator<Item = T>, then: &str)
    where
        T: Encode<'a, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        self.0.push_bind(values.into_iter().collect::<Vec<T>>()).push(then);
    }
}

/// The events that are about a node or its pods.
fn slotted(batch: &Batch) -> impl Iterator<Item = (NodeIndex, &Recorded)> {
    batch
        .events
        .iter()
        .filter_map(|recorded| Some((batch.after.index_of(recorded.event.node()?)?, recorded)))
}

fn all<T, E>(results: impl Iterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    results.collect()
}
