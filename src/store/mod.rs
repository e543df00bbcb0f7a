//! Postgres: the events, their projections, and the leases. All SQL is here.
//!
//! The compiler checks each fixed query against its description in `.sqlx`. Run `./dev sql` after changing a query or
//! adding a migration.

mod append;
mod audit;
mod codec;
mod format;
mod leases;
mod outbox;
mod paging;
mod project;
mod reads;
mod rebuild;
mod signals;
mod tokens;
mod write;

use std::{str::FromStr, sync::Arc, time::Duration};

use async_trait::async_trait;
pub use audit::EventFilter;
pub use outbox::Letter;
pub use paging::{Slice, Window};
pub use reads::{DrainFilter, PodFilter};
use signals::Signals;
use sqlx::{
    ConnectOptions, Connection, PgPool,
    error::DatabaseError,
    postgres::{PgConnectOptions, PgPoolOptions},
};
pub use tokens::{Digest, NewToken};
use tokio::sync::watch;
use uuid::Uuid;

use crate::{
    domain::{
        capacity::Backoffs,
        drain::{
            Drain,
            command::Rejection,
            event::{Recorded, Target},
        },
        names::{Actor, ClusterName, DrainId, NodeName, Uid},
        reconcile::Batch,
    },
    engine::ports::{CommandEnvelope, Commit, Creation, Keyed, Lease, Store, StoreError},
    wire::DrainView,
};

const READERS: u32 = 7;
const SEARCHERS: u32 = 3;
const WRITERS: u32 = 8;
const FRESH: Duration = Duration::from_millis(100);
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_READ: Duration = Duration::from_secs(10);
/// The classes of SQLSTATE that no wait will mend: bad data, a constraint, a missing right or table, a limit, a trigger.
const LASTING_FAULTS: [&str; 5] = ["22", "23", "42", "54", "P0"];
/// The same for a connection: a wrong role or password, no such database, no right to it.
const NO_ENTRY: [&str; 3] = ["28", "3D", "42"];
const QUERY_CANCELED: &str = "57014";

#[derive(Clone)]
pub struct Postgres {
    /// Apart from `readers`, so that a crowd of dashboards cannot cost a worker its lease.
    writers: PgPool,
    readers: PgPool,
    /// For reads that may scan the whole history, so that they cannot keep tokens from being checked.
    searchers: PgPool,
    signals: Arc<Signals>,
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
            // Shorter than a lease, so that a frozen replica's locks stall nobody for long.
            .options([("idle_in_transaction_session_timeout", "3s"), ("client_min_messages", "warning")])
            .disable_statement_logging();
        let place = format!("{}:{}", options.get_host(), options.get_port());
        let unavailable = |cause: String| StoreError::Unavailable(format!("{place}: {cause}"));
        let connecting = tokio::time::timeout(ACQUIRE_TIMEOUT * 3, options.connect()).await;
        let mut connection = connecting.map_err(|_| unavailable("no answer".into()))?.map_err(|error| {
            match error.as_database_error() {
                Some(cause) if is_of(&NO_ENTRY, cause) => StoreError::Refused(format!("{place}: {}", cause.message())),
                cause => unavailable(cause.map_or(error.to_string(), |cause| cause.message().into())),
            }
        })?;
        let mut migrator = sqlx::migrate!();
        // During an upgrade, a replica of the release before may still start on the newer schema.
        migrator.set_ignore_missing(true);
        migrator
            .run(&mut connection)
            .await
            .map_err(|error| StoreError::Unreadable(error.to_string()))?;
        connection.close().await?;

        let pool = |size: u32, options: &PgConnectOptions| {
            PgPoolOptions::new()
                .max_connections(size)
                .acquire_timeout(ACQUIRE_TIMEOUT)
                // sqlx's own check has no deadline, so a connection that fell silent would keep its place in the pool.
                .after_release(|connection, _| {
                    Box::pin(async move {
                        let answer = tokio::time::timeout(ACQUIRE_TIMEOUT, connection.ping()).await;
                        answer.map_err(std::io::Error::from)?.map(|()| true)
                    })
                })
                // A connection that was in use a moment ago needs no round trip to prove that it is alive.
                .test_before_acquire(false)
                .before_acquire(|connection, past| {
                    Box::pin(async move { Ok(past.idle_for < FRESH || connection.ping().await.is_ok()) })
                })
                .connect_lazy_with(options.clone())
        };
        // Left to choose, Postgres may plan each commit's long statement anew.
        let writers = pool(WRITERS, &options.clone().options([("plan_cache_mode", "force_generic_plan")]));
        let reading = options.clone().options([("statement_timeout", LONGEST_READ.as_millis())]);
        let (readers, searchers) = (pool(READERS, &reading), pool(SEARCHERS, &reading));
        Ok(Self { writers, readers, searchers, signals: Signals::listen(move || pool(1, &options)) })
    }

    pub async fn ping(&self) -> Result<(), StoreError> {
        Ok(self.readers.acquire().await?.ping().await?)
    }

    /// Changes when `drain` may have new events. It is a hint, and can be lost.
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

fn is_of(classes: &[&str], error: &dyn DatabaseError) -> bool {
    error.code().is_some_and(|state| classes.iter().any(|class| state.starts_with(class)))
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match &error {
            sqlx::Error::Database(cause) if is_of(&LASTING_FAULTS, &**cause) => Self::Refused(cause.message().into()),
            sqlx::Error::Database(cause) if cause.code().as_deref() == Some(QUERY_CANCELED) => Self::TooSlow,
            sqlx::Error::RowNotFound => Self::Refused("a row that Ebbtide keeps has been deleted".into()),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => Self::Unreadable(error.to_string()),
            sqlx::Error::PoolTimedOut => Self::Unavailable("no connection was free, or could be made, in time".into()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

#[async_trait]
impl Store for Postgres {
    async fn create(&self, drain: &Drain, first: &Recorded) -> Result<Creation, StoreError> {
        append::create(&self.writers, drain, first).await
    }

    async fn find_by_key(&self, requester: &Actor, key: &str) -> Result<Option<Keyed>, StoreError> {
        reads::keyed(&self.readers, requester, key).await
    }

    async fn holders(
        &self,
        cluster: &ClusterName,
        nodes: &[NodeName],
    ) -> Result<Vec<(DrainView, Vec<NodeName>)>, StoreError> {
        reads::holders(&self.readers, cluster, nodes).await
    }

    async fn held(&self, cluster: &ClusterName, nodes: &[Target]) -> Result<Vec<(NodeName, DrainId)>, StoreError> {
        reads::held(&self.readers, cluster, &nodes.iter().collect::<Vec<_>>()).await
    }

    async fn append_command(
        &self,
        id: DrainId,
        envelope: CommandEnvelope,
    ) -> Result<Result<DrainView, Rejection>, StoreError> {
        append::append_command(&self.writers, id, envelope).await
    }

    async fn open_drains(&self, cluster: &ClusterName) -> Result<Vec<(DrainId, u64)>, StoreError> {
        reads::open_drains(&self.writers, cluster).await
    }

    async fn events_after(&self, id: DrainId, seq: u64) -> Result<Vec<Recorded>, StoreError> {
        reads::history(&self.writers, id, seq).await
    }

    async fn backoffs(&self, cluster: &ClusterName) -> Result<Backoffs, StoreError> {
        reads::backoffs(&self.writers, cluster).await
    }

    async fn commit(&self, lease: &Lease, batches: &[Batch]) -> Result<Commit, StoreError> {
        append::commit(&self.writers, lease, batches).await
    }

    fn command_notifications(&self) -> watch::Receiver<()> {
        self.signals.of_commands()
    }

    async fn heartbeat(&self, replica: Uuid, clusters: &[ClusterName], term: Duration) -> Result<(), StoreError> {
        leases::heartbeat(&self.writers, replica, clusters, term).await
    }

    async fn is_surplus(&self, lease: &Lease) -> Result<bool, StoreError> {
        leases::is_surplus(&self.writers, lease).await
    }

    async fn acquire(&self, cluster: &ClusterName, replica: Uuid, term: Duration) -> Result<Option<Lease>, StoreError> {
        leases::acquire(&self.writers, cluster, replica, term).await
    }

    async fn renew(&self, lease: &Lease, term: Duration) -> Result<bool, StoreError> {
        leases::extend(&self.writers, lease, term).await
    }

    async fn release(&self, lease: &Lease) -> Result<(), StoreError> {
        leases::extend(&self.writers, lease, Duration::ZERO).await.map(drop)
    }

    async fn bind(&self, cluster: &ClusterName, uid: &Uid) -> Result<Uid, StoreError> {
        leases::bind(&self.writers, cluster, uid).await
    }
}
