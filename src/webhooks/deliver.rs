//! Sends what is due in the outbox, at least once.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::CONTENT_TYPE;
use tracing::{error, warn};

use super::Receiver;
use crate::{
    engine::ports::StoreError,
    store::{Letter, Postgres},
};

pub const TIMEOUT: Duration = Duration::from_secs(10);
/// If the replica dies while it sends, another one tries after this long.
const RESERVED: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// About three days' worth.
const MOST_ATTEMPTS: u32 = 440;

pub async fn due_letters(store: &Postgres, receiver: &Receiver) -> Result<(), StoreError> {
    while let Some((letter, attempt)) = store.take_letter(&receiver.name, RESERVED).await? {
        let retry = match send(receiver, &letter).await {
            Ok(()) => None,
            Err(cause) if attempt >= MOST_ATTEMPTS => {
                error!(receiver = receiver.name, id = letter.id, cause, "a webhook is given up");
                None
            }
            Err(cause) => {
                warn!(receiver = receiver.name, id = letter.id, attempt, cause, "a webhook was not delivered");
                Some(Duration::from_secs(2_u64.saturating_pow(attempt.saturating_sub(1))).min(LONGEST_PAUSE))
            }
        };
        store.settle_letter(&receiver.name, &letter.id, retry).await?;
    }
    Ok(())
}

async fn send(receiver: &Receiver, Letter { id, body }: &Letter) -> Result<(), String> {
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
