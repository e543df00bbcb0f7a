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

pub struct Site {
    /// Closed to all other users. It holds the data and, where its path allows, the socket.
    pub home: PathBuf,
    pub data: PathBuf,
    log: PathBuf,
    binaries: Binaries,
    /// Postgres refuses to run as root.
    stand_in: Option<User>,
}

impl Site {
    pub fn prepare(state: &Path) -> Result<Self> {
        let nobody =
            || User::from_name("nobody")?.context("Postgres cannot run as root, and there is no user `nobody`");
        let (home, log) = (state.join("postgres"), state.join("postgres.log"));
        let data = home.join("data");
        let site = Self {
            binaries: Binaries::for_data(&data)?,
            stand_in: geteuid().is_root().then(nobody).transpose()?,
            home,
            data,
            log,
        };
        if site.stand_in.is_some() {
            // To pass through, not to list or read.
            fs::set_permissions(state, Permissions::from_mode(fs::metadata(state)?.permissions().mode() | 0o011))?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&site.home)?;
        site.reserve(&site.home)?;
        // Each start begins a new log, so that it cannot grow for good.
        File::options().create(true).write(true).truncate(true).mode(0o600).open(&site.log)?;
        Ok(site)
    }

    /// A new folder for Postgres alone, removed when it is dropped.
    pub fn scratch_folder(&self, parent: &Path) -> Result<TempDir> {
        let folder = tempfile::Builder::new()
            .prefix("ebbtide-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        self.reserve(folder.path())?;
        Ok(folder)
    }

    fn reserve(&self, folder: &Path) -> Result<()> {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        if let Some(user) = &self.stand_in {
            chown(folder, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        Ok(())
    }

    pub fn start(&self, program: &str, data: &Path, arguments: &[&str]) -> Result<Process> {
        let (program, log) = (self.binaries.folder.join(program), File::options().append(true).open(&self.log)?);
        let mut command = Command::new(&program);
        // Neither the server's secrets nor the user's PG* variables are its business.
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "LD_LIBRARY_PATH"));
        command.env("LC_ALL", "C").env("PGDATA", data).args(arguments).current_dir(&self.home);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let mut failure = format!("cannot run {}", program.display());
        if let Some(user) = &self.stand_in {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            failure += &format!(" as `{}`, who must be able to reach both it and EBBTIDE_STATE_DIR", user.name);
        }
        Process::start(&mut command).context(failure)
    }

    pub async fn run(&self, program: &str, data: &Path, arguments: &[&str]) -> Result<()> {
        let status = self.start(program, data, arguments)?.exited().await;
        ensure!(status.success(), "{program} ended with {status}; {}", self.last_words());
        Ok(())
    }

    pub fn last_words(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        format!("{} ends with:\n{}", self.log.display(), lines[lines.len().saturating_sub(6)..].join("\n"))
    }
}
