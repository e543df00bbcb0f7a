//! The steps that all benchmarks share.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use ebbtide_sandbox::{AuditEntry, Cluster, Drain, Server, ServiceAccount, text, wait};
use jiff::Timestamp;

/// This limit only ends a run that has gone wrong.
pub const LONGEST_RUN: Duration = Duration::from_secs(30 * 60);

/// Starts a server with the chart's rights and its private Postgres, which commits durably.
pub fn start_server(program: &Path, cluster: &Arc<Cluster>) -> Result<(Server, ServiceAccount)> {
    let account = ServiceAccount::create(cluster, "measured");
    let mut server = Server::new(program, &account.kubeconfig())?;
    server.start()?;
    // Wait for the server's first lists, so that they do not count as requests of a drain.
    let is_healthy = |line: &str| line.starts_with("ebbtide_watches_healthy") && line.ends_with(" 1");
    wait::until("the server watches", || text(&server.api().get("/metrics").ok()).lines().any(is_healthy));
    Ok((server, account))
}

/// Waits until the drain is done. Long polling returns at that moment, so the measured time is exact.
pub fn wait_until_done(drain: &Drain) -> Result<()> {
    wait::try_for("the drain ends", LONGEST_RUN, || {
        let shown = drain.get("?wait=10s").ok();
        if shown["state"] == "done" {
            return Ok(Some(()));
        }
        ensure!(shown["state"] == "queued" || shown["state"] == "running", "the drain did not succeed: {shown}");
        let pods = &shown["progress"]["pods"];
        eprintln!("  {} of {} pods are gone", pods["gone"], pods["total"]);
        Ok(None)
    })
}

/// A sleep that Ctrl-C ends.
pub fn interruptible_sleep(time: Duration) -> Result<()> {
    let began = Instant::now();
    wait::try_for("the time has passed", Duration::MAX, || Ok((began.elapsed() >= time).then_some(())))
}

/// The account's requests since `since`, except watches.
pub fn requests_since(account: &ServiceAccount, since: Timestamp) -> Vec<AuditEntry> {
    account
        .requests()
        .into_iter()
        .filter(|request| request.received >= since && request.verb != "watch")
        .collect()
}
