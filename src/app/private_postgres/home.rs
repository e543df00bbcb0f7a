//! The private Postgres's files, and the user who owns them and runs its programs.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    os::unix::{
        fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::{User, geteuid};
use tempfile::TempDir;

use super::{binaries::Binaries, process::Process};

pub struct Home {
    /// Closed to all other users. It holds the data, and the socket too if the path is short enough.
    pub path: PathBuf,
    pub data: PathBuf,
    log: PathBuf,
    binaries: Binaries,
    /// Postgres refuses to run as root.
    run_as: Option<User>,
}

impl Home {
    pub fn prepare(state: &Path) -> Result<Self> {
        let nobody =
            || User::from_name("nobody")?.context("Postgres cannot run as root, and there is no user `nobody`");
        let path = state.join("postgres");
        let log = state.join("postgres.log");
        let data = path.join("data");
        let home = Self {
            binaries: Binaries::for_data(&data)?,
            run_as: geteuid().is_root().then(nobody).transpose()?,
            path,
            data,
            log,
        };
        if home.run_as.is_some() {
            // Lets that user pass through the state folder, but not list it.
            fs::set_permissions(state, Permissions::from_mode(fs::metadata(state)?.permissions().mode() | 0o011))?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&home.path)?;
        home.make_private(&home.path)?;
        // Each start begins a new log, so that the log cannot grow without limit.
        File::options().create(true).write(true).truncate(true).mode(0o600).open(&home.log)?;
        Ok(home)
    }

    /// A new folder for Postgres alone, removed when it is dropped.
    pub fn temporary_folder(&self, parent: &Path) -> Result<TempDir> {
        let folder = tempfile::Builder::new()
            .prefix("ebbtide-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        self.make_private(folder.path())?;
        Ok(folder)
    }

    fn make_private(&self, folder: &Path) -> Result<()> {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        if let Some(user) = &self.run_as {
            chown(folder, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        Ok(())
    }

    pub fn start(&self, program: &str, data: &Path, arguments: &[&str]) -> Result<Process> {
        let program = self.binaries.folder.join(program);
        let log = File::options().append(true).open(&self.log)?;
        let mut command = Command::new(&program);
        // Postgres must not get the server's secrets or the user's PG* variables.
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"));
        command.env("LC_ALL", "C").env("PGDATA", data).args(arguments).current_dir(&self.path);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut failure = format!("cannot run {}", program.display());
        if let Some(user) = &self.run_as {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            failure += &format!(" as `{}`, who must be able to reach both it and EBBTIDE_STATE_DIR", user.name);
        }
        Process::start(&mut command).context(failure)
    }

    pub async fn run(&self, program: &str, data: &Path, arguments: &[&str]) -> Result<()> {
        let status = self.start(program, data, arguments)?.exited().await;
        ensure!(status.success(), "{program} ended with {status}; {}", self.log_tail());
        Ok(())
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        format!("{} ends with:\n{}", self.log.display(), lines[lines.len().saturating_sub(6)..].join("\n"))
    }
}
