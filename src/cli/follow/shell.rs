//! Runs the command of `--exec` for one node.

use std::{
    fs::File,
    io,
    process::{ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::{Pid, getpgrp, tcgetpgrp},
};
use tokio::process::{Child, Command};

use crate::{cli::terminal::output::Output, wire::DrainId};

pub async fn run(command: &str, drain: DrainId, node: &str, output: Output) -> io::Result<ExitStatus> {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command])
        .env("EBBTIDE_NODE", node)
        .env("EBBTIDE_DRAIN", drain.to_string());
    shell
        .stdin(Stdio::null())
        .stdout(if output.is_json() { io::stderr().into() } else { Stdio::inherit() });
    // In a terminal the command stays in our process group, because only the foreground group can ask for a
    // password. Ctrl-C reaches that whole group.
    let has_own_group = !is_in_foreground();
    if has_own_group {
        shell.process_group(0);
    }
    Supervised { shell: shell.spawn()?, has_own_group }.shell.wait().await
}

fn is_in_foreground() -> bool {
    File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// Sends SIGTERM to the command when it is dropped, so that the command does not overlap with a later run.
struct Supervised {
    shell: Child,
    has_own_group: bool,
}

impl Drop for Supervised {
    fn drop(&mut self) {
        if let Some(id) = self.shell.id().map(|id| Pid::from_raw(id.cast_signed())) {
            let _ = if self.has_own_group { killpg(id, Signal::SIGTERM) } else { kill(id, Signal::SIGTERM) };
        }
    }
}
