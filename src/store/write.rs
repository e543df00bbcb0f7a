//! Puts events and their views into one statement.
//!
//! A statement is one round trip and needs no transaction, so a worker that freezes holds no lock.

use std::collections::BTreeSet;

use jiff_sqlx::ToSqlx;
use serde_json::to_string;
use sqlx::{Encode, FromRow, PgExecutor, Postgres, QueryBuilder, Type, postgres::PgHasArrayType};
use uuid::Uuid;

use super::{
    codec::{blockers_and_warnings, signed},
    format::{FORMAT, encode},
    signals::CHANGES,
};
use crate::{
    domain::{
        drain::{Drain, NodeIndex, event::Recorded},
        names::{DrainId, Uid},
        reconcile::Batch,
    },
    engine::ports::{Commit, Lease, StoreError},
    wire::{DrainState, DrainStatus, NodeView, PodView},
};

/// Every part reads from `allowed`, which has one row or none. So the locks are taken in one order: cluster, drains,
/// global position.
pub struct Write(QueryBuilder<Postgres>);

impl Write {
    /// For a transaction that has locked the drain, or is creating it.
    pub fn unconditional() -> Self {
        Self(QueryBuilder::new("WITH lease AS (SELECT), allowed AS (SELECT)"))
    }

    /// Writes only if no other replica has taken the lease, and each drain is still at the version that its batch follows.
    pub fn fenced(lease: &Lease, batches: &[Batch]) -> Self {
        let mut write = Self(QueryBuilder::new("WITH lease AS (SELECT FROM clusters WHERE name = "));
        write
            .0
            .push_bind(&*lease.cluster)
            .push(" AND epoch = ")
            .push_bind(lease.epoch)
            .push(" FOR SHARE)");
        write.0.push(", unchanged AS (SELECT FROM drains JOIN ");
        Rows::begin(&mut write.0)
            .column("id", batches.iter().map(|batch| batch.before.id.0))
            .column("version", batches.iter().map(|batch| signed(batch.before.version)))
            .end("b");
        write
            .0
            .push(" USING (id, version) WHERE EXISTS (SELECT FROM lease) FOR UPDATE OF drains)");
        write.0.push(", allowed AS (SELECT WHERE (SELECT count(*) FROM unchanged) = ");
        write.0.push_bind(signed(batches.len() as u64)).push(")");
        write
    }

    fn statuses(mut self, batches: &[Batch]) -> Result<Self, StoreError> {
        let drains = || batches.iter().map(|batch| &batch.after);
        let changed_blockers_and_warnings = |batch: &Batch| {
            batch
                .changes_blockers_or_warnings()
                .then(|| blockers_and_warnings(&batch.after))
                .transpose()
        };
        self.0.push(
            ", statuses AS (
                 UPDATE drains d SET state = b.state, active = b.active, open = b.open, version = b.version,
                                     status = b.status::json, concerns = coalesce(b.concerns::json, d.concerns)
                 FROM allowed, ",
        );
        Rows::begin(&mut self.0)
            .column("id", drains().map(|drain| drain.id.0))
            .column("state", drains().map(|drain| DrainState::from(drain.state).to_string()))
            .column("active", drains().map(|drain| !drain.state.has_ended()))
            .column("open", drains().map(Drain::is_open))
            .column("version", drains().map(|drain| signed(drain.version)))
            .column("status", all(drains().map(|drain| to_string(&DrainStatus::brief(drain))))?)
            .column("concerns", all(batches.iter().map(changed_blockers_and_warnings))?)
            .end("b");
        self.0.push(" WHERE d.id = b.id");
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
                 SELECT drain, slot, name, uid, held, view::json FROM allowed, ",
        );
        Rows::begin(&mut self.0)
            .column("drain", nodes.iter().map(|(id, ..)| id.0))
            .column("slot", nodes.iter().map(|(_, index, _)| signed(*index as u64)))
            .column("name", nodes.iter().map(|(.., node)| &*node.target.name))
            .column("uid", nodes.iter().map(|(.., node)| &*node.target.uid))
            .column("held", nodes.iter().map(|(.., node)| node.is_held()))
            .column("view", all(nodes.iter().map(|(.., node)| to_string(&NodeView::of(node))))?)
            .end("n");
        self.0
            .push(" ON CONFLICT (drain, slot) DO UPDATE SET held = excluded.held, view = excluded.view)");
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
                 SELECT drain, key, node, state, view::json FROM allowed, ",
        );
        Rows::begin(&mut self.0)
            .column("drain", pods.iter().map(|(id, _)| id.0))
            .column("key", pods.iter().map(|(_, view)| format!("{}/{}", view.pod, view.pod.uid)))
            .column("node", pods.iter().map(|(_, view)| &*view.node))
            .column("state", pods.iter().map(|(_, view)| view.state.to_string()))
            .column("view", all(pods.iter().map(|(_, view)| to_string(view)))?)
            .end("p");
        self.0
            .push(" ON CONFLICT (drain, key) DO UPDATE SET state = excluded.state, view = excluded.view)");
        Ok(self)
    }

    pub fn events<'a>(mut self, events: impl Iterator<Item = (DrainId, &'a Recorded)>) -> Result<Self, StoreError> {
        let (drains, events): (Vec<Uuid>, Vec<&Recorded>) = events.map(|(id, recorded)| (id.0, recorded)).unzip();
        if events.is_empty() {
            return Ok(self);
        }
        let (kinds, data): (Vec<String>, Vec<String>) =
            events.iter().map(|recorded| encode(&recorded.event)).collect::<Result<_, _>>()?;
        let count = signed(events.len() as u64);
        let pods = || events.iter().map(|recorded| recorded.event.pod());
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
        self.0.push_bind(FORMAT).push(" FROM taken, ");
        Rows::begin(&mut self.0)
            .column("drain", drains)
            .column("seq", events.iter().map(|recorded| signed(recorded.seq)))
            .column("time", events.iter().map(|recorded| recorded.time.to_sqlx()))
            .column("type", kinds)
            .column("actor", events.iter().map(|recorded| &*recorded.actor))
            .column("node", events.iter().map(|recorded| recorded.event.node().map(|node| &**node)))
            .column("namespace", pods().map(|pod| Some(&*pod?.namespace)))
            .column("pod", pods().map(|pod| Some(&*pod?.name)))
            .column("pod_uid", pods().map(|pod| Some(&*pod?.uid)))
            .column("data", data)
            .end_numbered("e", "place");
        self.0.push(" JOIN drains d ON d.id = e.drain)");
        Ok(self)
    }

    /// Everything that `batches` changed.
    pub fn batches(self, batches: &[Batch]) -> Result<Self, StoreError> {
        let nodes = batches.iter().flat_map(|batch| {
            let indexes: BTreeSet<NodeIndex> = events_by_node(batch).map(|(index, _)| index).collect();
            (&indexes | &batch.refreshed).into_iter().map(|index| (&batch.after, index))
        });
        let pods = batches.iter().flat_map(|batch| {
            let pods: BTreeSet<_> = events_by_node(batch)
                .filter_map(|(index, recorded)| Some((index, &recorded.event.pod()?.uid)))
                .collect();
            pods.into_iter().map(|(index, uid)| (&batch.after, index, uid))
        });
        let events = batches
            .iter()
            .flat_map(|batch| batch.events.iter().map(|recorded| (batch.after.id, recorded)));
        self.statuses(batches)?.nodes(nodes)?.pods(pods)?.events(events)
    }

    pub async fn run(mut self, db: impl PgExecutor<'_>) -> Result<Commit, StoreError> {
        #[derive(FromRow)]
        struct Outcome {
            has_lease: bool,
            is_allowed: bool,
        }
        self.0
            .push(" SELECT EXISTS (SELECT FROM lease) AS has_lease, EXISTS (SELECT FROM allowed) AS is_allowed");
        Ok(match self.0.build_query_as().fetch_one(db).await? {
            Outcome { has_lease: false, .. } => Commit::LeaseLost,
            Outcome { is_allowed: false, .. } => Commit::Conflict,
            Outcome { .. } => Commit::Done,
        })
    }
}

/// Binds many rows as one array for each column: `unnest($1, $2) AS alias (first, second)`.
#[must_use]
struct Rows<'a> {
    sql: &'a mut QueryBuilder<Postgres>,
    names: Vec<&'static str>,
}

impl<'a> Rows<'a> {
    fn begin(sql: &'a mut QueryBuilder<Postgres>) -> Self {
        sql.push("unnest(");
        Self { sql, names: Vec::new() }
    }

    fn column<'v, T>(mut self, name: &'static str, values: impl IntoIterator<Item = T>) -> Self
    where
        T: Encode<'v, Postgres> + Type<Postgres> + PgHasArrayType,
    {
        if !self.names.is_empty() {
            self.sql.push(", ");
        }
        self.sql.push_bind(values.into_iter().collect::<Vec<T>>());
        self.names.push(name);
        self
    }

    fn end(self, alias: &str) {
        self.sql.push(format_args!(") AS {alias} ({})", self.names.join(", ")));
    }

    /// Adds a column `number` that counts the rows from 1.
    fn end_numbered(self, alias: &str, number: &str) {
        self.sql
            .push(format_args!(") WITH ORDINALITY AS {alias} ({}, {number})", self.names.join(", ")));
    }
}

/// The events that are about a node or its pods, each with the node's index.
fn events_by_node(batch: &Batch) -> impl Iterator<Item = (NodeIndex, &Recorded)> {
    batch
        .events
        .iter()
        .filter_map(|recorded| Some((batch.after.index_of(recorded.event.node()?)?, recorded)))
}

fn all<T, E>(results: impl Iterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    results.collect()
}
