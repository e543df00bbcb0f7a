//! Gets the database and the admin token from the settings. Where they are not set, the server makes its own.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::{private_postgres::PrivatePostgres, settings::Settings, state_folder::StateFolder};
use crate::{api::AdminToken, engine::ports::StoreError, store::Postgres};

/// Postgres and the server are often started together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// The order of the fields matters: Postgres must stop while the folder is still locked.
#[derive(Default)]
pub struct LocalResources {
    postgres: Option<PrivatePostgres>,
    pub folder: Option<StateFolder>,
}

impl LocalResources {
    pub fn admin_token(&mut self, settings: &Settings) -> Result<AdminToken> {
        let token = match &settings.admin_token {
            Some(token) => token,
            None => &self.open_folder(settings)?.admin_token()?,
        };
        Ok(AdminToken::new(token))
    }

    pub async fn store(&mut self, settings: &Settings) -> Result<Postgres> {
        if let Some(url) = &settings.database_url {
            return connect(url.trim()).await.context("cannot use the database of DATABASE_URL");
        }
        let started = PrivatePostgres::start(self.open_folder(settings)?).await;
        let postgres = self
            .postgres
            .insert(started.context("DATABASE_URL is not set, and no private Postgres can be started")?);
        connect(&postgres.url()).await.context("cannot use the private Postgres")
    }

    /// Returns only if the private Postgres exits unexpectedly.
    pub async fn failure(&mut self) -> anyhow::Error {
        match &mut self.postgres {
            Some(postgres) => postgres.failure().await,
            None => std::future::pending().await,
        }
    }

    fn open_folder(&mut self, settings: &Settings) -> Result<&StateFolder> {
        let folder = self.folder.take().map_or_else(|| StateFolder::open(settings.state_dir.as_deref()), Ok)?;
        Ok(self.folder.insert(folder))
    }
}

async fn connect(url: &str) -> Result<Postgres, StoreError> {
    let began = Instant::now();
    let mut reported = String::new();
    loop {
        match Postgres::connect(url).await {
            Err(StoreError::Unavailable(cause)) if began.elapsed() < CONNECT_TIMEOUT => {
                if cause != reported {
                    warn!("waiting up to {CONNECT_TIMEOUT:?} for Postgres: {cause}");
                    reported = cause;
                }
                sleep(RETRY_DELAY).await;
            }
            outcome => return outcome,
        }
    }
}
