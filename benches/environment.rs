//! A durable Postgres with Ebbtide's schema, and a server that reads from it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ebbtide::{
    domain::reconcile::Batch,
    engine::ports::{Commit, Creation, Lease, Store},
    store,
};
use ebbtide_sandbox::{Database, Folder, Port, Postgres, Server};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use reqwest::RequestBuilder;
use serde_json::json;
use uuid::Uuid;

use crate::simulated_drain::{CLUSTER, SimulatedDrain};

pub struct Environment {
    pub store: store::Postgres,
    pub database: Database,
    lease: Lease,
    _postgres: Postgres,
}

impl Environment {
    pub async fn start() -> Result<Self> {
        let postgres = Postgres::start_durable()?;
        let database = postgres.create_database()?;
        let store = store::Postgres::connect(&database.url()).await?;
        let lease = store.acquire(&CLUSTER.into(), Uuid::now_v7(), Duration::from_secs(3600)).await?;
        Ok(Self { store, database, lease: lease.context("the lease is taken")?, _postgres: postgres })
    }

    pub async fn begin(&self, nodes: usize, at_once: u32) -> Result<SimulatedDrain> {
        let simulated = SimulatedDrain::of(nodes, at_once)?;
        let creation = self.store.create(simulated.drain(), &simulated.first, None).await?;
        ensure!(matches!(creation, Creation::Created), "an earlier drain has not ended");
        Ok(simulated)
    }

    pub async fn commit(&self, batch: Batch) -> Result<()> {
        let outcome = self.store.commit(&self.lease, &[batch]).await?;
        ensure!(outcome == Commit::Done, "a commit ended in {outcome:?}");
        Ok(())
    }

    /// Stores the rest of the drain.
    pub async fn finish(&self, simulated: &mut SimulatedDrain) -> Result<()> {
        while let Some(batch) = simulated.batch(2000)? {
            self.commit(batch).await?;
        }
        Ok(())
    }

    /// Starts a replica that only serves reads. Its kubeconfig names a loopback port on which nothing listens.
    pub fn serve(&self) -> Result<Replica> {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files.min(65_536), most_files)?;
        let (folder, cluster) = (Folder::new("bench")?, Port::claim()?);
        let kubeconfig = json!({
            "clusters": [{"name": "none", "cluster": {"server": format!("http://{cluster}")}}],
            "contexts": [{"name": "none", "context": {"cluster": "none"}}],
            "current-context": "none",
        });
        let mut server = Server::new(env!("CARGO_BIN_EXE_ebbtide"), &folder.write("config", kubeconfig.to_string())?)?;
        server.set("DATABASE_URL", self.database.url());
        let api = server.api().clone();
        let process = server.launch()?;
        process.wait_until_ready(|| api.get("/readyz").succeeds())?;
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        Ok(Replica { process: process.id(), server, http, _cluster: cluster })
    }
}

pub struct Replica {
    pub process: u32,
    pub server: Server,
    http: reqwest::Client,
    _cluster: Port,
}

impl Replica {
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(format!("{}{path}", self.server.api().url())).bearer_auth(Server::TOKEN)
    }
}
