//! Turns Postgres notifications into wake-ups. A wake-up carries no data, so losing one only causes a delay.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use sqlx::{Acquire, Connection, PgPool, postgres::PgListener};
use tokio::{sync::watch, time::timeout};

use crate::domain::names::DrainId;

/// The payload is the id of a drain that has changed.
pub const CHANGES: &str = "ebbtide_changes";
/// A caller has created a drain or given a command.
pub const COMMANDS: &str = "ebbtide_orders";
/// A token has been revoked.
pub const REVOCATIONS: &str = "ebbtide_revocations";

const REPLY_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection that only listens does not notice a network cut. So it pings after this long with no notification.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Signals {
    revocations: watch::Sender<()>,
    command_notifications: watch::Sender<()>,
    any_drain: watch::Sender<()>,
    drains: Mutex<HashMap<DrainId, watch::Sender<()>>>,
}

impl Signals {
    /// Each attempt has a new pool, because a listener that hangs never returns its connection to the pool.
    pub fn listen(new_pool: impl Fn() -> PgPool + Send + 'static) -> Arc<Self> {
        let signals = Arc::new(Self::default());
        let weak = Arc::downgrade(&signals);
        tokio::spawn(async move {
            while weak.strong_count() > 0 {
                relay(new_pool(), &weak).await;
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        });
        signals
    }

    pub fn of_commands(&self) -> watch::Receiver<()> {
        self.command_notifications.subscribe()
    }

    pub fn of_revocations(&self) -> watch::Receiver<()> {
        self.revocations.subscribe()
    }

    pub fn of_any_drain(&self) -> watch::Receiver<()> {
        self.any_drain.subscribe()
    }

    pub fn of_drain(&self, drain: DrainId) -> watch::Receiver<()> {
        let mut drains = self.drains.lock().unwrap_or_else(PoisonError::into_inner);
        if !drains.contains_key(&drain) {
            drains.retain(|_, sender| !sender.is_closed());
        }
        drains.entry(drain).or_default().subscribe()
    }

    fn wake(&self, channel: &str, payload: &str) {
        let sender = match channel {
            COMMANDS => &self.command_notifications,
            REVOCATIONS => &self.revocations,
            _ => &self.any_drain,
        };
        sender.send_replace(());
        if let Ok(drain) = payload.parse()
            && let Some(sender) = self.drains.lock().unwrap_or_else(PoisonError::into_inner).get(&drain)
        {
            sender.send_replace(());
        }
    }
}

/// Returns when the connection is lost or stops answering, or when `signals` has been dropped.
async fn relay(pool: PgPool, signals: &Weak<Signals>) -> Option<()> {
    let mut listener = PgListener::connect_with(&pool).await.ok()?;
    listener.eager_reconnect(false);
    timeout(REPLY_TIMEOUT, listener.listen_all([CHANGES, COMMANDS, REVOCATIONS]))
        .await
        .ok()?
        .ok()?;
    loop {
        if let Ok(received) = timeout(LONGEST_SILENCE, listener.try_recv()).await {
            let notification = received.ok()??;
            signals.upgrade()?.wake(notification.channel(), notification.payload());
        } else {
            timeout(REPLY_TIMEOUT, listener.acquire().await.ok()?.ping()).await.ok()?.ok()?;
        }
    }
}
