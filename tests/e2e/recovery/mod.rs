//! Crashes and outages of the server, Postgres and the cluster.

mod clock;
mod database;
mod faults;
mod later_release;
mod outages;
mod rebuild;
mod replicas;
mod restarts;
