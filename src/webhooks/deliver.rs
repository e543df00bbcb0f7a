//! Sends what is due in the outbox, at least once.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use tracing::{error, warn};

use super::receiver::Receiver;
use crate::{
    engine::ports::StoreError,
    store::{OutboxMessage, Postgres},
};

/// If a replica dies while it sends, another replica tries after this long. It must be above a receiver's timeout.
const RESERVATION: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// These attempts take about three days.
const MOST_ATTEMPTS: u32 = 440;

pub async fn due_messages(store: &Postgres, receiver: &Receiver) -> Result<(), StoreError> {
    while let Some((message, attempt)) = store.take_message(&receiver.name, RESERVATION).await? {
        let retry = match send(receiver, &message).await {
            Ok(()) => None,
            Err(cause) if attempt >= MOST_ATTEMPTS => {
                error!(receiver = receiver.name, id = message.id, cause, "a webhook is given up");
                None
            }
            Err(cause) => {
                warn!(receiver = receiver.name, id = message.id, attempt, cause, "a webhook was not delivered");
                Some(Duration::from_secs(2_u64.saturating_pow(attempt.saturating_sub(1))).min(LONGEST_PAUSE))
            }
        };
        store.finish_attempt(&receiver.name, &message.id, retry).await?;
    }
    Ok(())
}

async fn send(receiver: &Receiver, OutboxMessage { id, body }: &OutboxMessage) -> Result<(), String> {
    let timestamp = Timestamp::now().as_second();
    let request = receiver
        .client
        .post(receiver.url.clone())
        .header(CONTENT_TYPE, "application/cloudevents+json")
        .header("webhook-id", id)
        .header("webhook-timestamp", timestamp)
        .header("webhook-signature", receiver.signature(id, timestamp, body))
        .body(body.clone());
    let status = request
        .send()
        .await
        .map_err(|error| format!("{:#}", anyhow::Error::from(error.without_url())))?
        .status();
    if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
}
