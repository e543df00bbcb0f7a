//! Waiting for a condition. The timeout only ends a run that has gone wrong. No test uses it to measure speed.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};

use crate::background::{Task, block_on};

/// Long enough for a machine that is busy compiling.
pub const TIMEOUT: Duration = Duration::from_secs(90);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Polls until `probe` finds something, or fails.
pub fn try_for<T>(what: &str, timeout: Duration, mut probe: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    loop {
        if INTERRUPTED.load(Ordering::Relaxed) {
            resume_unwind(Box::new(Interrupted));
        }
        if let Some(found) = probe()? {
            return Ok(found);
        }
        ensure!(began.elapsed() < timeout, "gave up waiting until {what}");
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(200)));
    }
}

#[track_caller]
pub fn until_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    match try_for(what, TIMEOUT, || Ok(probe())) {
        Ok(found) => found,
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_some(what, || holds().then_some(()));
}

pub struct Interrupted;

/// Runs `work`. After SIGINT or SIGTERM, the next wait in `work` unwinds, which stops everything that `work` started.
pub fn interruptible<T>(work: impl FnOnce() -> T) -> Result<T, Interrupted> {
    let _listeners = [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| {
        let mut signals = block_on(async move { signal(kind) }).expect("a signal handler");
        Task::spawn(async move {
            signals.recv().await;
            INTERRUPTED.store(true, Ordering::Relaxed);
        })
    });
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|cause| if cause.is::<Interrupted>() { Interrupted } else { resume_unwind(cause) })
}

/// Whether this thread is unwinding from a failed test, and not from Ctrl-C. If so, the handles print their logs.
pub(crate) fn is_failing() -> bool {
    std::thread::panicking() && !INTERRUPTED.load(Ordering::Relaxed)
}
