//! A child process that never outlives the program.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{Folder, cleanup_shell::CleanupShell};
use crate::wait;

/// The process and all of its children end when this handle is dropped, or when the program ends.
pub struct Process {
    name: String,
    child: Child,
    stop: Signal,
    log: PathBuf,
    _watchdog: CleanupShell,
}

impl Process {
    /// Appends the command's output to `NAME.log` in `folder`. `stop` is the signal for a clean shutdown.
    pub fn start(name: &str, mut command: Command, folder: &Folder, stop: Signal) -> Result<Self> {
        let log = File::options().create(true).append(true).open(log_path(name, folder))?;
        command.stdout(log.try_clone()?).stderr(log);
        Self::start_unlogged(name, command, folder, stop)
    }

    /// Like [`Self::start`], but does not redirect the command's output.
    pub fn start_unlogged(name: &str, mut command: Command, folder: &Folder, stop: Signal) -> Result<Self> {
        let signal = stop.as_str().trim_start_matches("SIG");
        let mut watchdog = CleanupShell::start(include_str!("watchdog.sh"), signal, folder.keep_alive()?)?;
        command.stdin(Stdio::null()).process_group(watchdog.group());
        let child = command
            .spawn()
            .with_context(|| format!("could not run {}", command.get_program().display()))?;
        writeln!(watchdog.input, "{}", child.id())?;
        Ok(Self { name: name.to_owned(), child, stop, log: log_path(name, folder), _watchdog: watchdog })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&mut self, signal: Signal) {
        // After the process has exited and been reaped, another process may have its id.
        if self.exit_status().is_none() {
            let _ = kill(Pid::from_raw(self.id().cast_signed()), signal);
        }
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub fn wait_for_exit(&mut self, timeout: Duration) -> Result<ExitStatus> {
        wait::try_for(&format!("{} exits", self.name), timeout, || Ok(self.exit_status()))
            .with_context(|| self.log_tail())
    }

    /// Fails at once, with the end of the log, if the process exits instead.
    pub fn wait_until_ready(&mut self, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        wait::try_for(&format!("{} is ready", self.name), wait::TIMEOUT, || match self.exit_status() {
            Some(status) => bail!("{} ended with {status}", self.name),
            None => Ok(is_ready().then_some(())),
        })
        .with_context(|| self.log_tail())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        format!("the log of {} ends with:\n{}\n", self.name, lines[lines.len().saturating_sub(25)..].join("\n"))
    }
}

fn log_path(name: &str, folder: &Folder) -> PathBuf {
    folder.join(&format!("{name}.log"))
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.stop);
        self.signal(Signal::SIGCONT);
        for _ in 0..1000 {
            if self.exit_status().is_some() {
                return;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
