//! Links that a test can cut, and locks that make Postgres slow.

use std::thread::{self, JoinHandle};

use ebbtide_sandbox::{Database, Link, wait};

use super::Stage;

pub const SESSIONS: &str = "pg_stat_activity WHERE datname = current_database()";

pub fn link_to_postgres(stage: &mut Stage) -> Link {
    let link = Link::to(stage.database.address).unwrap();
    stage.server.set("DATABASE_URL", stage.database.through(link.address()).url());
    link
}

pub fn link_to_cluster(stage: &mut Stage) -> Link {
    let link = Link::to(stage.cluster().address()).unwrap();
    stage.server.set("KUBECONFIG", stage.account.kubeconfig_through(link.address()));
    link
}

/// A transaction that stays open after its statements, and commits when this is dropped.
pub struct Lock(Database, Option<JoinHandle<()>>);

impl Lock {
    pub fn take(stage: &Stage, statements: &str) -> Self {
        let database = stage.database.clone();
        database.query("CREATE TABLE released ()").unwrap();
        let pause = "FOR i IN 1..6000 LOOP EXIT WHEN EXISTS (SELECT FROM released); PERFORM pg_sleep(0.02); END LOOP";
        let sql = format!("BEGIN; {statements}; DO $$ BEGIN {pause}; END $$; COMMIT");
        let lock = Self(database.clone(), Some(thread::spawn(move || drop(database.query(&sql).unwrap()))));
        let sleepers = format!("SELECT count(*) FROM {SESSIONS} AND wait_event = 'PgSleep'");
        wait::until("the lock is held", || stage.database.query(&sleepers).unwrap() == "1");
        lock
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.query("INSERT INTO released DEFAULT VALUES").ok();
        self.1.take().map(JoinHandle::join);
    }
}

/// Waits until `count` statements that begin with `start` wait for a lock.
#[track_caller]
pub fn wait_for_waiters(stage: &Stage, start: &str, count: usize) {
    let sql = format!("SELECT count(*) >= {count} FROM {SESSIONS} AND wait_event_type = 'Lock' AND query ^@ '{start}'");
    wait::until("the lock is waited for", || stage.database.query(&sql).unwrap() == "t");
}
