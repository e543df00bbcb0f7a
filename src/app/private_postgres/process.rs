//! Runs and stops one Postgres program.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

pub const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// How long to wait after each signal, before a harsher one is sent.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// A Postgres program that is stopped when this is dropped, so a start-up can be abandoned at any point.
pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // In its own group, or Ctrl-C would stop Postgres before the server has released its lease.
        command.process_group(0).spawn().map(Self)
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().ok().flatten()
    }

    pub async fn exited(&mut self) -> ExitStatus {
        loop {
            match self.exit_status() {
                Some(status) => return status,
                None => tokio::time::sleep(POLL_INTERVAL * 4).await,
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for signal in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGKILL] {
            // After the process has exited, another process may get its id.
            if self.exit_status().is_some() {
                return;
            }
            let _ = killpg(Pid::from_raw(self.id().cast_signed()), signal);
            let began = Instant::now();
            while self.exit_status().is_none() && began.elapsed() < SHUTDOWN_TIMEOUT {
                std::thread::sleep(POLL_INTERVAL);
            }
        }
    }
}
