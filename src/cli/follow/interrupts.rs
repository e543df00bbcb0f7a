use tokio::{
    select,
    signal::unix::{Signal, SignalKind, signal},
};

use crate::cli::exit::{Exit, Failure};

/// SIGINT and SIGTERM. A signal that arrives between calls of `next` is kept for the next call.
pub struct Interrupts([Signal; 2]);

impl Interrupts {
    pub fn catch() -> Result<Self, Failure> {
        let catch = |kind| signal(kind).map_err(|error| Failure::new(Exit::CouldNotAsk, error));
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
