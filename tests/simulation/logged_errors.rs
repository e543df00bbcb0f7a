//! Collects what the engine logs as an error. It logs a bug that it has worked round, where a panic would stop it.

use std::{
    io::{Result, Write},
    sync::{Arc, Mutex},
};

use tracing::Level;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Runs `work`, and also returns the first error that was logged on this thread meanwhile.
pub fn first_during<T>(work: impl FnOnce() -> T) -> (T, Option<String>) {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::ERROR).without_time().with_ansi(false);
    let result = tracing::subscriber::with_default(subscriber.with_writer(move || writer.clone()).finish(), work);
    let first = String::from_utf8_lossy(&log.0.lock().unwrap()).lines().next().map(String::from);
    (result, first)
}
