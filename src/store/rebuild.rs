//! Writes the projections anew from the events, while the servers go on working.

use sqlx::{PgConnection, query, query_scalar};
use uuid::Uuid;

use super::{Postgres, project, reads};
use crate::{
    domain::{
        drain::Drain,
        event::Idempotency,
        names::{DrainId, some_of},
    },
    engine::ports::StoreError,
};

impl Postgres {
    /// Returns how many drains there are. A history that cannot be replayed keeps no other from its rebuild.
    pub async fn rebuild(&self) -> Result<usize, StoreError> {
        let mut db = self.readers.acquire().await?;
        query("DELETE FROM drains WHERE NOT EXISTS (SELECT FROM events WHERE drain = id)").execute(&mut *db).await?;
        let ids: Vec<Uuid> = query_scalar("SELECT drain FROM events WHERE seq = 1").fetch_all(&mut *db).await?;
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

async fn rebuild(db: &mut PgConnection, id: DrainId) -> Result<(), StoreError> {
    // The long part comes before the lock, so that the drain's worker is held up only briefly.
    let mut replay = Replay::default();
    replay.catch_up(db, id).await?;
    let mut db = sqlx::Connection::begin(db).await?;
    // The drain's row may be missing, and then nothing else keeps a second rebuild from writing an older state.
    query("SELECT pg_advisory_xact_lock(hashtext('ebbtide.rebuild'))").execute(&mut *db).await?;
    query("SELECT FROM drains WHERE id = $1 FOR UPDATE").bind(id.0).execute(&mut *db).await?;
    replay.catch_up(&mut db, id).await?;
    let Some(drain) = &replay.drain else { return Ok(()) };
    query("DELETE FROM drain_nodes WHERE drain = $1").bind(id.0).execute(&mut *db).await?;
    query("DELETE FROM drain_pods WHERE drain = $1").bind(id.0).execute(&mut *db).await?;
    project::drain(&mut db, drain, replay.idempotency.as_ref()).await?;
    Ok(db.commit().await?)
}
