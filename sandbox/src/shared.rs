//! One cluster and one Postgres for all tests of a test binary, each started on first use.

use std::sync::{Arc, LazyLock};

use anyhow::Result;

use crate::{cluster::Cluster, postgres::Postgres};

pub fn cluster() -> Arc<Cluster> {
    static CLUSTER: LazyLock<Result<Arc<Cluster>>> = LazyLock::new(Cluster::start);
    started(&CLUSTER).clone()
}

pub fn postgres() -> &'static Postgres {
    static POSTGRES: LazyLock<Result<Postgres>> = LazyLock::new(Postgres::start);
    started(&POSTGRES)
}

/// The error is kept, so that every test reports the cause and not a poisoned lock.
fn started<T>(part: &Result<T>) -> &T {
    part.as_ref().unwrap_or_else(|error| panic!("the sandbox did not start: {error:#}"))
}
