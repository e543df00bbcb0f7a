//! The connection pools.

use std::{str::FromStr, sync::Arc, time::Duration};

use sqlx::{
    ConnectOptions, Connection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::{sync::watch, time::timeout};

use super::{error::connection_error, installation, signals::Signals};
use crate::{
    domain::names::{DrainId, InstallationId},
    engine::ports::StoreError,
};

const READERS: u32 = 7;
const SEARCHERS: u32 = 3;
const WRITERS: u32 = 8;
/// A connection that was idle for less than this is used without a ping.
const PING_AFTER_IDLE: Duration = Duration::from_millis(100);
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_READ: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Postgres {
    /// Separate from `readers`, so that many dashboards cannot make a worker lose its lease.
    pub(super) writers: PgPool,
    pub(super) readers: PgPool,
    /// For reads that may scan the whole history. In `readers`, they could hold up the checks of tokens.
    pub(super) searchers: PgPool,
    pub(super) signals: Arc<Signals>,
    installation: InstallationId,
}

impl Postgres {
    /// Connects, and brings the schema up to date.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let options = PgConnectOptions::from_str(url)
            // The parser's own message may quote the password.
            .map_err(|_| {
                StoreError::Unreadable("DATABASE_URL is not of the form postgres://USER@HOST/DATABASE".into())
            })?
            .application_name("ebbtide")
            // Shorter than a lease, so that a frozen replica's locks do not block the others for long.
            .options([("idle_in_transaction_session_timeout", "3s"), ("client_min_messages", "warning")])
            .disable_statement_logging();
        let address = format!("{}:{}", options.get_host(), options.get_port());
        let mut connection = timeout(ACQUIRE_TIMEOUT * 3, options.connect())
            .await
            .map_err(|_| StoreError::Unavailable(format!("{address}: no answer")))?
            .map_err(|error| connection_error(&address, &error))?;
        let mut migrator = sqlx::migrate!();
        // During an upgrade, a replica of the previous release may still start on the newer schema.
        migrator.set_ignore_missing(true);
        migrator
            .run(&mut connection)
            .await
            .map_err(|error| StoreError::Unreadable(error.to_string()))?;
        let installation = installation::id(&mut connection).await?;
        connection.close().await?;

        // By default, Postgres may plan the long statement of a commit again each time.
        let writing = options.clone().options([("plan_cache_mode", "force_generic_plan")]);
        let reading = options.clone().options([("statement_timeout", LONGEST_READ.as_millis())]);
        Ok(Self {
            writers: pool(WRITERS, &writing),
            readers: pool(READERS, &reading),
            searchers: pool(SEARCHERS, &reading),
            signals: Signals::listen(move || pool(1, &options)),
            installation,
        })
    }

    /// The same for all replicas of this database, and for its restored backups.
    pub fn installation(&self) -> InstallationId {
        self.installation
    }

    pub async fn ping(&self) -> Result<(), StoreError> {
        Ok(self.readers.acquire().await?.ping().await?)
    }

    /// Changes when `drain` may have new events. A notification can be lost, so poll as well.
    pub fn changes(&self, drain: DrainId) -> watch::Receiver<()> {
        self.signals.of_drain(drain)
    }

    pub fn revocations(&self) -> watch::Receiver<()> {
        self.signals.of_revocations()
    }

    pub fn any_change(&self) -> watch::Receiver<()> {
        self.signals.of_any_drain()
    }
}

fn pool(size: u32, options: &PgConnectOptions) -> PgPool {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        // sqlx's own check has no deadline, so a connection that stops answering would keep its place in the pool.
        .after_release(|connection, _| {
            Box::pin(async move {
                let answer = timeout(ACQUIRE_TIMEOUT, connection.ping()).await;
                answer.map_err(std::io::Error::from)?.map(|()| true)
            })
        })
        .test_before_acquire(false)
        .before_acquire(|connection, usage| {
            Box::pin(async move { Ok(usage.idle_for < PING_AFTER_IDLE || connection.ping().await.is_ok()) })
        })
        .connect_lazy_with(options.clone())
}
