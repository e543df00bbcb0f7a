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

pub const POLL: Duration = Duration::from_millis(25);
/// For each of a tidy and an immediate shutdown.
const PATIENCE: Duration = Duration::from_secs(10);

/// A Postgres program that is stopped when this is dropped, so a start-up can be abandoned at any point.
pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // In its own group, or Ctrl-C would stop Postgres before the server has given its lease back.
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
                None => tokio::time::sleep(POLL * 4).await,
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for signal in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGKILL] {
            // Once it has been waited for, its id may be another process's.
            if self.exit_status().is_some() {
                return;
            }
            let _ = killpg(Pid::from_raw(self.id().cast_signed()), signal);
            let began = Instant::now();
            while self.exit_status().is_none() && began.elapsed() < PATIENCE {
                std::thread::sleep(POLL);
            }
        }
    }
}
