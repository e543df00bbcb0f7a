//! Cleans up even if the program is killed with SIGKILL, when no destructor runs.

use std::{
    ffi::OsStr,
    io::{PipeWriter, pipe},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};

/// A shell script that cleans up when its standard input closes. The kernel closes that input however this program
/// ends.
pub struct CleanupShell {
    // Fields drop in order: the input closes, and then the shell is waited for.
    pub input: PipeWriter,
    shell: Reaped,
}

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

impl CleanupShell {
    /// The shell leads a new process group, which the terminal's Ctrl-C does not reach.
    pub fn start(script: &str, argument: impl AsRef<OsStr>, output: Stdio) -> Result<Self> {
        let (reader, input) = pipe()?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", script, "ebbtide-sandbox"])
            .arg(argument)
            .current_dir("/")
            .process_group(0);
        let shell = shell
            .stdin(reader)
            .stdout(output)
            .stderr(Stdio::null())
            .spawn()
            .context("could not run /bin/sh")?;
        Ok(Self { input, shell: Reaped(shell) })
    }

    pub fn group(&self) -> i32 {
        self.shell.0.id().cast_signed()
    }
}
