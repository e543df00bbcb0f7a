//! The three ways in which events are written. Each locks in one order: cluster, drain, global position.

use serde_json::to_string;
use sqlx::{PgConnection, PgPool, query};

use super::{
    codec::signed,
    holdings, project, reads,
    signals::{CHANGES, COMMANDS},
    write::Write,
};
use crate::{
    domain::{
        drain::{
            Drain,
            command::{Command, Rejection},
            event::Recorded,
        },
        names::DrainId,
        reconcile::Batch,
        request::OnConflict,
    },
    engine::ports::{CommandEnvelope, Commit, Creation, Lease, StoreError, WorkerGuard},
    wire::{DrainStatus, DrainView},
};

pub async fn create(
    pool: &PgPool,
    drain: &Drain,
    first: &Recorded,
    guard: Option<&WorkerGuard>,
) -> Result<Creation, StoreError> {
    let idempotency = first.event.requested().and_then(|requested| requested.idempotency.as_ref());
    let mut db = pool.begin().await?;
    // One creation at a time, so that no node, no key and no last worker can be taken twice.
    query!("SELECT pg_advisory_xact_lock(hashtext('ebbtide.create'))")
        .execute(&mut *db)
        .await?;
    if let Some(idempotency) = idempotency
        && let Some(earlier) = reads::keyed(&mut *db, &drain.requester, &idempotency.key).await?
    {
        return Ok(Creation::KeyUsed(Box::new(earlier)));
    }
    let targets: Vec<_> = drain.indexes().map(|index| &drain.node(index).target).collect();
    let held = reads::held(&mut *db, &drain.cluster, &targets).await?;
    if !held.is_empty() && drain.request.on_conflict != OnConflict::TakeOver {
        return Ok(Creation::Held(held));
    }
    if let Some(WorkerGuard { workers, since }) = guard
        && let Err(drains) = workers.check(&holdings::read(&mut *db, &drain.cluster, *since).await?)
    {
        return Ok(Creation::WouldEmpty(drains));
    }
    project::drain(&mut db, drain, idempotency).await?;
    for indexes in project::parts(drain) {
        project::nodes(&mut db, drain, &indexes).await?;
    }
    append_and_notify(&mut db, drain.id, first).await?;
    db.commit().await?;
    Ok(Creation::Created)
}

pub async fn append_command(
    pool: &PgPool,
    id: DrainId,
    envelope: CommandEnvelope,
) -> Result<Result<DrainView, Rejection>, StoreError> {
    let mut db = pool.begin().await?;
    reads::lock_drain(&mut db, id).await?;
    let Some(mut drain) = reads::drain(&mut *db, id).await? else {
        return Ok(Err(Rejection::NotFound(format!("there is no drain {id}"))));
    };
    let pod = match envelope.command.pod() {
        Some(uid) => reads::pod(&mut *db, id, uid).await?,
        None => None,
    };
    let node = match envelope.command.node().or(pod.as_ref().map(|pod| &pod.node)) {
        Some(name) => reads::node(&mut *db, id, name).await?,
        None => None,
    };
    let event = match drain.apply_command(&envelope.command, envelope.reason, node.as_ref(), pod.as_ref()) {
        Ok(Some(event)) => event,
        Ok(None) => return Ok(Ok(drain)),
        Err(rejection) => return Ok(Err(rejection)),
    };
    let DrainView { status, request } = &drain;
    // The request is large, so write it only when it has changed.
    let amended = matches!(envelope.command, Command::Amend(..)).then(|| to_string(request)).transpose()?;
    query!(
        "UPDATE drains SET open = true, version = $2, status = $3::text::json, request = coalesce($4::text::json, request)
         WHERE id = $1",
        id.0,
        signed(status.version),
        to_string(&DrainStatus { blockers: Vec::new(), blocker_groups: Vec::new(), warnings: Vec::new(), ..status.clone() })?,
        amended,
    )
    .execute(&mut *db)
        .await?;
    append_and_notify(
        &mut db,
        id,
        &Recorded { seq: status.version, time: envelope.time, actor: envelope.actor, event },
    )
    .await?;
    db.commit().await?;
    Ok(Ok(drain))
}

pub async fn commit(pool: &PgPool, lease: &Lease, batches: &[Batch]) -> Result<Commit, StoreError> {
    if batches.is_empty() {
        let proof = query!("SELECT FROM clusters WHERE name = $1 AND epoch = $2", &*lease.cluster, lease.epoch);
        return Ok(proof.fetch_optional(pool).await?.map_or(Commit::LeaseLost, |_| Commit::Done));
    }
    Write::fenced(lease, batches).batches(batches)?.run(pool).await
}

async fn append_and_notify(db: &mut PgConnection, id: DrainId, recorded: &Recorded) -> Result<(), StoreError> {
    query!("SELECT pg_notify($1, ''), pg_notify($2, $3)", COMMANDS, CHANGES, id.0.to_string())
        .execute(&mut *db)
        .await?;
    // This locks the global position until the commit, so it must come last.
    Write::unconditional().events([(id, recorded)].into_iter())?.run(db).await.map(drop)
}
