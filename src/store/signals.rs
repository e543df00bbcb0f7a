//! Turns Postgres notifications into wake-ups. They carry no data, so one that is lost only costs time.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use sqlx::{PgPool, postgres::PgListener};
use tokio::sync::watch;

use crate::domain::names::DrainId;

/// Its payload is the id of a drain that has changed.
pub const CHANGES: &str = "ebbtide_changes";
/// A caller has created a drain or given an order.
pub const ORDERS: &str = "ebbtide_orders";

/// A token has been revoked.
pub const REVOCATIONS: &str = "ebbtide_revocations";

#[derive(Default)]
pub struct Signals {
    revocations: watch::Sender<()>,
    orders: watch::Sender<()>,
    any_drain: watch::Sender<()>,
    drains: Mutex<HashMap<DrainId, watch::Sender<()>>>,
}

impl Signals {
    pub fn listen(pool: PgPool) -> Arc<Self> {
        let signals = Arc::new(Self::default());
        let weak = Arc::downgrade(&signals);
        tokio::spawn(async move {
            while relay(&pool, &weak).await.is_err() && weak.strong_count() > 0 {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        });
        signals
    }

    pub fn of_orders(&self) -> watch::Receiver<()> {
        self.orders.subscribe()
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

    fn pass_on(&self, channel: &str, payload: &str) {
        let sender = match channel {
            ORDERS => &self.orders,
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

async fn relay(pool: &PgPool, signals: &Weak<Signals>) -> Result<(), sqlx::Error> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.listen_all([CHANGES, ORDERS, REVOCATIONS]).await?;
    loop {
        let notification = listener.recv().await?;
        let Some(signals) = signals.upgrade() else { return Ok(()) };
        signals.pass_on(notification.channel(), notification.payload());
    }
}
