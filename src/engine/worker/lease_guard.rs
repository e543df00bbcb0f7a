//! Keeps a replica from calling the cluster after its lease may have passed to another replica.

use tokio::{sync::watch, time::Instant};

/// Knows until when the lease certainly belongs to this replica. Postgres checks the lease's epoch in each commit, but
/// the cluster checks nothing, so this guard is its only protection.
#[derive(Clone)]
pub struct LeaseGuard {
    deadline: watch::Receiver<Instant>,
}

impl LeaseGuard {
    pub fn new(deadline: watch::Receiver<Instant>) -> Self {
        Self { deadline }
    }

    pub fn is_held(&self) -> bool {
        Instant::now() < *self.deadline.borrow()
    }

    pub async fn wait_until_held(&mut self) {
        if self.deadline.wait_for(|deadline| Instant::now() < *deadline).await.is_err() {
            std::future::pending::<()>().await;
        }
    }
}
