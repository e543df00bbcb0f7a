//! Finds and runs the programs that `./dev tools` installs.

use std::{env, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;

const DEFAULT_KUBERNETES_VERSION: &str = "1.34.3";

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// `EBBTIDE_TOOLS`, or else the folder that `./dev` fills for `KUBERNETES_VERSION`.
pub fn folder() -> PathBuf {
    if let Some(folder) = setting("EBBTIDE_TOOLS") {
        return folder.into();
    }
    let cache = if geteuid().is_root() {
        "/var/cache".to_owned()
    } else {
        setting("XDG_CACHE_HOME").unwrap_or_else(|| format!("{}/.cache", setting("HOME").unwrap_or_default()))
    };
    let version = setting("KUBERNETES_VERSION").unwrap_or_else(|| DEFAULT_KUBERNETES_VERSION.to_owned());
    format!("{cache}/ebbtide/kubernetes-{version}/bin").into()
}

/// A command for the tool, with an empty environment. The user's proxy or `PGHOST` would send it outside the sandbox.
pub fn command(name: &str) -> Result<Command> {
    let program = folder().join(name);
    ensure!(program.is_file(), "{} is missing: run `./dev tools`, or set EBBTIDE_TOOLS", program.display());
    let mut command = Command::new(program);
    command.env_clear().env("PATH", search_path()).current_dir("/");
    Ok(command)
}

/// A `PATH` with the tools first.
pub fn search_path() -> String {
    format!("{}:/usr/bin:/bin", folder().display())
}

/// Runs a command to its end, and returns what it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("could not run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
