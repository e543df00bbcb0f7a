//! Writes the projections again from the events, while the servers keep working.

use sqlx::{Connection, PgConnection, PgTransaction, query, query_scalar};

use super::{
    codec::{signed, texts},
    postgres::Postgres,
    project, reads,
};
use crate::{
    domain::{
        drain::{Drain, NodeIndex, event::Idempotency},
        names::{DrainId, some_of},
    },
    engine::ports::StoreError,
};

impl Postgres {
    /// Returns how many drains there are. If one history cannot be replayed, the others are still rebuilt.
    pub async fn rebuild(&self) -> Result<usize, StoreError> {
        let mut db = self.readers.acquire().await?;
        // A rebuild has no statement timeout. Close the connection afterwards, so that no read inherits that.
        db.close_on_drop();
        query!("SET statement_timeout = 0").execute(&mut *db).await?;
        query!("DELETE FROM drains WHERE NOT EXISTS (SELECT FROM events WHERE drain = id)")
            .execute(&mut *db)
            .await?;
        let ids = query_scalar!("SELECT drain FROM events WHERE seq = 1").fetch_all(&mut *db).await?;
        let mut unreadable = Vec::new();
        for id in &ids {
            match rebuild(&mut db, DrainId(*id)).await {
                Err(StoreError::Unreadable(cause)) => unreadable.push(format!("drain {id} ({cause:.100})")),
                other => other?,
            }
        }
        if unreadable.is_empty() {
            return Ok(ids.len());
        }
        Err(StoreError::Unreadable(format!("all was rebuilt but {}", some_of(&unreadable))))
    }
}

#[derive(Default)]
struct Replay {
    drain: Option<Drain>,
    idempotency: Option<Idempotency>,
}

impl Replay {
    /// Begins a transaction in which the drain gets no new event, and replays the drain's latest events.
    async fn lock<'a>(&mut self, db: &'a mut PgConnection, id: DrainId) -> Result<PgTransaction<'a>, StoreError> {
        let mut db = db.begin().await?;
        // The drain's row may be missing, and then only this lock stops a second rebuild from writing an older state.
        query!("SELECT pg_advisory_xact_lock(hashtext('ebbtide.rebuild'))")
            .execute(&mut *db)
            .await?;
        reads::lock_drain(&mut db, id).await?;
        self.catch_up(&mut db, id).await?;
        Ok(db)
    }

    async fn catch_up(&mut self, db: &mut PgConnection, id: DrainId) -> Result<(), StoreError> {
        loop {
            let events = reads::history(&mut *db, id, self.drain.as_ref().map_or(0, |drain| drain.version)).await?;
            let Some(first) = events.first() else { return Ok(()) };
            if let Some(requested) = first.event.requested() {
                self.idempotency = requested.idempotency.clone();
            }
            self.drain = Drain::replay(id, self.drain.take(), &events)?;
        }
    }
}

/// A worker's commit waits for the drain's lock, and the renewal of its lease waits for that commit. So the lock is
/// taken for one part at a time, and each part's rows are replaced in one transaction.
async fn rebuild(db: &mut PgConnection, id: DrainId) -> Result<(), StoreError> {
    let mut replay = Replay::default();
    replay.catch_up(db, id).await?;
    for indexes in replay.drain.iter().flat_map(project::parts).collect::<Vec<_>>() {
        let mut db = replay.lock(db, id).await?;
        if let Some(drain) = &replay.drain {
            clear(&mut db, drain, &indexes).await?;
            project::nodes(&mut db, drain, &indexes).await?;
        }
        db.commit().await?;
    }
    // Last, so that a drain whose rows were lost shows again only when all its rows are back.
    let mut db = replay.lock(db, id).await?;
    if let Some(drain) = &replay.drain {
        clear_unknown_nodes(&mut db, drain).await?;
        project::drain(&mut db, drain, replay.idempotency.as_ref()).await?;
    }
    Ok(db.commit().await?)
}

/// Deletes every row that is about these nodes or their pods. A damaged row may match by one column only.
async fn clear(db: &mut PgConnection, drain: &Drain, indexes: &[NodeIndex]) -> Result<(), StoreError> {
    let nodes = || indexes.iter().map(|index| drain.node(*index));
    let delete = query!(
        "WITH nodes AS (DELETE FROM drain_nodes WHERE drain = $1 AND (name = ANY ($2) OR slot = ANY ($3::bigint[])))
         DELETE FROM drain_pods
         WHERE drain = $1 AND (node IN (SELECT unnest($2)) OR split_part(key, '/', 3) IN (SELECT unnest($4::text[])))",
        drain.id.0,
        &texts(nodes().map(|node| &node.target.name)),
        &indexes.iter().map(|index| signed(*index as u64)).collect::<Vec<_>>(),
        &texts(nodes().flat_map(|node| node.pods.keys()))
    );
    delete.persistent(false).execute(db).await?;
    Ok(())
}

/// Deletes the rows about nodes that the drain does not have.
async fn clear_unknown_nodes(db: &mut PgConnection, drain: &Drain) -> Result<(), StoreError> {
    let delete = query!(
        "WITH nodes AS (DELETE FROM drain_nodes WHERE drain = $1 AND name NOT IN (SELECT unnest($2::text[])))
         DELETE FROM drain_pods WHERE drain = $1 AND node NOT IN (SELECT unnest($2))",
        drain.id.0,
        &texts(drain.indexes().map(|index| &drain.node(index).target.name))
    );
    delete.persistent(false).execute(db).await?;
    Ok(())
}
