//! Crashes and outages of the server, Postgres and the cluster.

mod database;
mod faults;
mod outages;
mod rebuild;
mod replicas;
mod restarts;
