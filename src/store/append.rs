//! The three ways in which events are written. Each locks in one order: cluster, drain, global position.

use std::collections::BTreeSet;

use jiff_sqlx::ToSqlx;
use serde_json::to_string;
use sqlx::{PgConnection, PgPool, query, query_as};
use uuid::Uuid;

use super::{
    codec::{FORMAT, encode, signed},
    project, reads,
    signals::{CHANGES, ORDERS},
};
use crate::{
    domain::{
        command::{Rejection, Standing},
        drain::Drain,
        event::{Event, Recorded},
        names::{DrainId, PodRef},
        planner::Batch,
        request::OnConflict,
        view::{DrainStatus, DrainView},
    },
    engine::ports::{Commit, Creation, Lease, Order, StoreError},
};

pub async fn create(pool: &PgPool, drain: &Drain, first: &Recorded) -> Result<Creation, StoreError> {
    let idempotency = first.event.requested().and_then(|requested| requested.idempotency.as_ref());
    let mut db = pool.begin().await?;
    // One creation at a time, so that neither a node nor a key can be taken twice.
    query("SELECT pg_advisory_xact_lock(hashtext('ebbtide.create'))").execute(&mut *db).await?;
    if let Some(idempotency) = idempotency
        && let Some(earlier) = reads::keyed(&mut *db, &drain.requester, &idempotency.key).await?
    {
        return Ok(Creation::KeyUsed(Box::new(earlier)));
    }
    let targets = || drain.slots().map(|slot| &drain.node(slot).target);
    let held: Vec<(String, Uuid)> = query_as(
        "SELECT n.name, n.drain FROM drains d
         JOIN drain_nodes n ON n.drain = d.id AND n.held
         JOIN unnest($2::text[], $3::text[]) AS t (name, uid) ON (t.name, t.uid) = (n.name, n.uid)
         WHERE d.cluster = $1 AND d.open AND d.active ORDER BY n.drain DESC, n.slot",
    )
    .bind(&*drain.cluster)
    .bind(targets().map(|target| &*target.name).collect::<Vec<_>>())
    .bind(targets().map(|target| &*target.uid).collect::<Vec<_>>())
    .fetch_all(&mut *db)
    .await?;
    if !held.is_empty() && drain.request.on_conflict != OnConflict::TakeOver {
        return Ok(Creation::Held(held.into_iter().map(|(node, holder)| (node.into(), DrainId(holder))).collect()));
    }
    project::drain(&mut db, drain, idempotency).await?;
    append_order(&mut db, drain.id, first).await?;
    db.commit().await?;
    Ok(Creation::Created)
}

pub async fn order(pool: &PgPool, id: DrainId, order: Order) -> Result<Result<DrainView, Rejection>, StoreError> {
    let mut db = pool.begin().await?;
    query("SELECT FROM drains WHERE id = $1 FOR UPDATE").bind(id.0).execute(&mut *db).await?;
    let Some(drain) = reads::drain(&mut *db, id).await? else {
        return Ok(Err(Rejection::NotFound(format!("there is no drain {id}"))));
    };
    let pod = match order.command.pod() {
        Some(uid) => reads::pod(&mut *db, id, uid).await?,
        None => None,
    };
    let node = match order.command.node().or(pod.as_ref().map(|pod| &pod.node)) {
        Some(name) => reads::node(&mut *db, id, name).await?,
        None => None,
    };
    let mut standing = Standing { drain, node, pod };
    let event = match order.command.decide(order.reason, &mut standing) {
        Ok(Some(event)) => event,
        Ok(None) => return Ok(Ok(standing.drain)),
        Err(rejection) => return Ok(Err(rejection)),
    };
    let DrainView { status, request } = &standing.drain;
    query("UPDATE drains SET open = true, version = $2, status = $3::json, request = $4::json WHERE id = $1")
        .bind(id.0)
        .bind(signed(status.version))
        .bind(to_string(&DrainStatus { blockers: Vec::new(), warnings: Vec::new(), ..status.clone() })?)
        .bind(to_string(request)?)
        .execute(&mut *db)
        .await?;
    append_order(&mut db, id, &Recorded { seq: status.version, time: order.time, actor: order.actor, event }).await?;
    db.commit().await?;
    Ok(Ok(standing.drain))
}

pub async fn commit(pool: &PgPool, lease: &Lease, batches: &[Batch]) -> Result<Commit, StoreError> {
    if batches.is_empty() {
        let proof =
            query("SELECT FROM clusters WHERE name = $1 AND epoch = $2").bind(&*lease.cluster).bind(lease.epoch);
        return Ok(proof.fetch_optional(pool).await?.map_or(Commit::LeaseLost, |_| Commit::Done));
    }
    let mut db = pool.begin().await?;
    let fence = query("SELECT FROM clusters WHERE name = $1 AND epoch = $2 FOR SHARE");
    if fence.bind(&*lease.cluster).bind(lease.epoch).fetch_optional(&mut *db).await?.is_none() {
        return Ok(Commit::LeaseLost);
    }
    for batch @ Batch { after, events, refreshed, .. } in batches {
        if !project::status(&mut db, batch).await? {
            return Ok(Commit::Conflict);
        }
        let slot = |recorded: &Recorded| after.slot(recorded.event.node()?);
        let slots = events.iter().filter_map(slot).chain(refreshed.iter().copied()).collect();
        let pods: BTreeSet<_> = events.iter().filter_map(|it| Some((slot(it)?, &it.event.pod()?.uid))).collect();
        project::nodes(&mut db, after, &slots).await?;
        project::pods(&mut db, after, &pods).await?;
    }
    for batch in batches {
        append(&mut db, batch.after.id, &batch.events).await?;
    }
    db.commit().await?;
    Ok(Commit::Done)
}

async fn append_order(db: &mut PgConnection, id: DrainId, recorded: &Recorded) -> Result<(), StoreError> {
    query("SELECT pg_notify($1, '')").bind(ORDERS).execute(&mut *db).await?;
    append(db, id, std::slice::from_ref(recorded)).await
}

/// This locks the global position until the commit, so it comes last.
async fn append(db: &mut PgConnection, id: DrainId, events: &[Recorded]) -> Result<(), StoreError> {
    let (kinds, data): (Vec<String>, Vec<String>) =
        events.iter().map(|it| encode(&it.event)).collect::<Result<_, _>>()?;
    let of_events = |part: fn(&Event) -> Option<&str>| events.iter().map(|it| part(&it.event)).collect::<Vec<_>>();
    let of_pods = |part: fn(&PodRef) -> &str| events.iter().map(|it| it.event.pod().map(part)).collect::<Vec<_>>();
    query(
        "WITH taken AS (
             UPDATE last_position SET position = position + cardinality($4::bigint[])
             RETURNING position - cardinality($4::bigint[]) AS base, pg_notify($2, $1::text)
         )
         INSERT INTO events (position, drain, seq, time, type, format, actor, requester, cluster, node, namespace, pod,
                             pod_uid, data)
         SELECT taken.base + e.place, d.id, e.seq, e.time, e.type, $3, e.actor, d.requester, d.cluster, e.node,
                e.namespace, e.pod, e.pod_uid, e.data::json
         FROM taken, drains d,
              unnest($4::bigint[], $5::timestamptz[], $6::text[], $7::text[], $8::text[], $9::text[], $10::text[],
                     $11::text[], $12::text[])
              WITH ORDINALITY AS e (seq, time, type, actor, node, namespace, pod, pod_uid, data, place)
         WHERE d.id = $1::uuid",
    )
    .bind(id.0)
    .bind(CHANGES)
    .bind(FORMAT)
    .bind(events.iter().map(|it| signed(it.seq)).collect::<Vec<_>>())
    .bind(events.iter().map(|it| it.time.to_sqlx()).collect::<Vec<_>>())
    .bind(kinds)
    .bind(events.iter().map(|it| &*it.actor).collect::<Vec<_>>())
    .bind(of_events(|event| event.node().map(|node| &**node)))
    .bind(of_pods(|pod| &pod.namespace))
    .bind(of_pods(|pod| &pod.name))
    .bind(of_pods(|pod| &pod.uid))
    .bind(data)
    .execute(db)
    .await?;
    Ok(())
}
