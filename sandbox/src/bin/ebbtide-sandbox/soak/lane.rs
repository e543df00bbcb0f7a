//! A lane is one independent installation of Ebbtide, with its own database, replicas, nodes and apps.

use std::{path::Path, sync::atomic::AtomicBool};

use anyhow::Result;
use ebbtide_sandbox::{App, Node, Postgres, Server, ServiceAccount, TestNamespace};
use serde_json::json;

const NODES: usize = 4;

pub struct Lane {
    pub namespace: TestNamespace,
    pub nodes: Vec<Node>,
    pub account: ServiceAccount,
    pub draining: AtomicBool,
}

impl Lane {
    pub fn new(namespace: TestNamespace) -> Self {
        let nodes = (0..NODES).map(|number| namespace.add_node(&number.to_string())).collect();
        let apps = [
            App::deployment("web", 6),
            App::deployment("lone", 1),
            App::stateful_set("db", 3),
            App::stateful_set("unbudgeted", 3),
        ];
        namespace.run(apps.map(|app| app.starts_in("700ms").stops_in("200ms")));
        namespace.add_budget("web", "web", json!({"maxUnavailable": 1}));
        namespace.add_budget("lone", "lone", json!({"minAvailable": 1}));
        namespace.add_budget("db", "db", json!({"maxUnavailable": 1}));
        let account = ServiceAccount::create(namespace.cluster(), namespace.name());
        Self { namespace, nodes, account, draining: AtomicBool::new(false) }
    }

    pub fn start_replicas(&self, program: &Path, postgres: &Postgres, count: usize) -> Result<Vec<Server>> {
        let mut template = Server::new(program, &self.account.kubeconfig())?;
        template.set("DATABASE_URL", postgres.create_database()?.url());
        (0..count)
            .map(|_| template.replica().and_then(|mut replica| replica.start().map(|()| replica)))
            .collect()
    }
}
