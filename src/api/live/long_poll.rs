//! Answers that are held back until something has changed.

use std::time::Duration;

use tokio::{
    select,
    sync::watch,
    time::{Instant, sleep, timeout_at},
};

use crate::{
    api::{http::problem::ApiError, state::Api},
    wire,
    wire::{DrainId, InvalidField},
};

/// Notifications can be lost, so a waiter also reads the store this often.
const POLL: Duration = Duration::from_secs(2);
/// A busy drain commits hundreds of times a second, and a waiter need not read after each.
const PACE: Duration = Duration::from_millis(50);
const LONGEST_WAIT: wire::Duration = wire::Duration::seconds(3600);

impl Api {
    /// Waits until the drain may have changed. Returns false if the server is stopping.
    async fn wait_for_change(&self, changes: &mut watch::Receiver<()>) -> bool {
        let news = async {
            sleep(PACE).await;
            select! {
                _ = changes.changed() => {}
                () = sleep(POLL) => {}
            }
        };
        self.stop.run_until_cancelled(news).await.is_some()
    }

    /// Calls `read` until its result has ended or `wait` is over, and returns the last result.
    pub async fn wait_for_end<T>(
        &self,
        drain: DrainId,
        wait: Option<wire::Duration>,
        read: impl AsyncFn() -> Result<T, ApiError>,
        has_ended: impl Fn(&T) -> bool,
    ) -> Result<T, ApiError> {
        let Some(wait) = wait else { return read().await };
        if wait > LONGEST_WAIT {
            return Err(InvalidField::new("wait", format!("may be {LONGEST_WAIT} at most")).into());
        }
        let _permit = self.limits.stream()?;
        let deadline = Instant::now() + wait.as_std();
        let mut changes = self.store.changes(drain);
        loop {
            let value = read().await?;
            if has_ended(&value) {
                return Ok(value);
            }
            if timeout_at(deadline, self.wait_for_change(&mut changes)).await != Ok(true) {
                return read().await;
            }
        }
    }
}
