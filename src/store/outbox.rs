//! Webhook notices that are still to be delivered. Every replica may add to the outbox and deliver from it.

use std::time::Duration;

use sqlx::{query, query_scalar};

use super::{codec::signed, postgres::Postgres};
use crate::engine::ports::StoreError;

#[derive(Debug)]
pub struct OutboxMessage {
    pub id: String,
    pub body: String,
}

impl Postgres {
    /// A new receiver gets no notices of earlier events.
    pub async fn register_receiver(&self, receiver: &str) -> Result<(), StoreError> {
        let insert =
            query!("INSERT INTO receivers SELECT $1, position FROM last_position ON CONFLICT DO NOTHING", receiver);
        insert.execute(&self.readers).await?;
        Ok(())
    }

    /// The position up to which the receiver's notices are in the outbox.
    pub async fn receiver_position(&self, receiver: &str) -> Result<u64, StoreError> {
        let position = query_scalar!("SELECT position FROM receivers WHERE name = $1", receiver);
        Ok(position.fetch_one(&self.readers).await?.unsigned_abs())
    }

    /// Adds the messages whose ids are new, and advances the receiver's position, in one statement.
    pub async fn add_messages(
        &self,
        receiver: &str,
        messages: &[OutboxMessage],
        position: u64,
    ) -> Result<(), StoreError> {
        query!(
            "WITH moved AS (UPDATE receivers SET position = $2 WHERE name = $1 AND position < $2)
             INSERT INTO outbox (receiver, id, body) SELECT $1, * FROM unnest($3::text[], $4::text[])
             ON CONFLICT DO NOTHING",
            receiver,
            signed(position),
            &messages.iter().map(|message| message.id.clone()).collect::<Vec<_>>(),
            &messages.iter().map(|message| message.body.clone()).collect::<Vec<_>>()
        )
        .execute(&self.readers)
        .await?;
        Ok(())
    }

    /// The message that is due first, with the number of this attempt. No other replica takes it during `reservation`.
    pub async fn take_message(
        &self,
        receiver: &str,
        reservation: Duration,
    ) -> Result<Option<(OutboxMessage, u32)>, StoreError> {
        let row = query!(
            "UPDATE outbox SET attempts = attempts + 1, due_at = now() + make_interval(secs => $2)
             WHERE (receiver, id) = (
                 SELECT receiver, id FROM outbox WHERE receiver = $1 AND due_at <= now()
                 ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED
             )
             RETURNING id, body, attempts",
            receiver,
            reservation.as_secs_f64()
        );
        let row = row.fetch_optional(&self.readers).await?;
        Ok(row.map(|row| (OutboxMessage { id: row.id, body: row.body }, row.attempts.unsigned_abs())))
    }

    /// Schedules the next attempt after `retry`. With no `retry`, the message is not sent again.
    pub async fn finish_attempt(&self, receiver: &str, id: &str, retry: Option<Duration>) -> Result<(), StoreError> {
        query!(
            "UPDATE outbox SET due_at = now() + make_interval(secs => $3), body = CASE WHEN $3 IS NULL THEN '' ELSE body END
             WHERE receiver = $1 AND id = $2 AND due_at IS NOT NULL",
            receiver,
            id,
            retry.map(|retry| retry.as_secs_f64())
        )
        .execute(&self.readers)
        .await?;
        Ok(())
    }

    /// Deletes old, finished messages. An active drain's messages stay, or its `blocked` notice would be sent again.
    pub async fn prune_outbox(&self) -> Result<(), StoreError> {
        query!(
            "DELETE FROM outbox WHERE due_at IS NULL AND created_at < now() - interval '7 days'
               AND left(id, 36) NOT IN (SELECT id::text FROM drains WHERE open AND active)"
        )
        .execute(&self.readers)
        .await?;
        Ok(())
    }
}
