//! A Postgres for this server alone, run from the installed binaries.
//!
//! It has no password and no TCP port. The protection is the folder of its socket, which no other user can enter.

mod binaries;
mod home;
mod process;

use std::{
    fs::{self, File},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use home::Home;
use process::{POLL_INTERVAL, Process};
use tempfile::TempDir;
use tokio::time::sleep;
use tracing::info;

use super::state_folder::StateFolder;

const USER: &str = "ebbtide";
const PORT: &str = "5432";
/// A socket's whole path has room for 103 bytes on macOS, and 107 on Linux.
const LONGEST_SOCKET_FOLDER: usize = 85;
/// The processes of a Postgres that was killed need a moment to unlock the data.
const RESTART_ATTEMPTS: u32 = 10;

/// Stops when it is dropped.
pub struct PrivatePostgres {
    process: Process,
    home: Home,
    socket_folder: String,
    _short_folder: Option<TempDir>,
}

impl PrivatePostgres {
    pub async fn start(state: &StateFolder) -> Result<Self> {
        let home = Home::prepare(state.path())?;
        if !home.data.exists() {
            create_data(&home).await?;
        }
        // Postgres reads the socket folder as a list, in which commas and quotes have a meaning.
        let fits = |path: &&str| path.len() <= LONGEST_SOCKET_FOLDER && !path.contains([',', '"']);
        let (socket_folder, short_folder) = match home.path.to_str().filter(fits) {
            Some(path) => (path.to_owned(), None),
            None => home
                .temporary_folder(Path::new("/tmp"))
                .map(|short| (short.path().display().to_string(), Some(short)))?,
        };
        let mut attempts_left = if PidFile::read(&home).is_some() { RESTART_ATTEMPTS } else { 1 };
        let process = loop {
            stop_orphan(&home).await?;
            attempts_left -= 1;
            match launch(&home, &socket_folder).await {
                Err(_) if attempts_left > 0 => sleep(Duration::from_millis(500)).await,
                launched => break launched?,
            }
        };
        info!("the history is kept by a private Postgres in {}", home.data.display());
        Ok(Self { process, home, socket_folder, _short_folder: short_folder })
    }

    pub fn url(&self) -> String {
        // Every part is given, so that no PG* variable can change it.
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([("host", &*self.socket_folder), ("port", PORT), ("sslmode", "disable")]);
        format!("postgres://{USER}@localhost/postgres?{}", query.finish())
    }

    /// Returns only if Postgres exits unexpectedly.
    pub async fn failure(&mut self) -> anyhow::Error {
        let status = self.process.exited().await;
        anyhow!("the private Postgres ended with {status}; {}", self.home.log_tail())
    }
}

/// Runs `initdb` in a temporary folder and then renames that, so that an interrupted run leaves no partial database.
async fn create_data(home: &Home) -> Result<()> {
    let unfinished = home.temporary_folder(&home.path)?;
    let flags = ["--username", USER, "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--no-locale"];
    home.run("initdb", unfinished.path(), &flags).await?;
    fs::rename(unfinished.path(), &home.data)?;
    Ok(File::open(&home.path)?.sync_all()?)
}

/// Stops the Postgres that a killed server left running.
async fn stop_orphan(home: &Home) -> Result<()> {
    // After a reboot the process id in the file may belong to any program. In a copied folder it belongs to another
    // Postgres.
    let answers = |file: &PidFile| UnixStream::connect(file.socket_folder.join(format!(".s.PGSQL.{PORT}"))).is_ok();
    if PidFile::read(home).is_some_and(|file| file.data == home.data && answers(&file)) {
        info!("restarting the Postgres that an earlier server left running");
        home.run("pg_ctl", &home.data, &["stop", "--mode=fast"])
            .await
            .context("cannot stop the earlier Postgres")?;
    }
    Ok(())
}

async fn launch(home: &Home, socket_folder: &str) -> Result<Process> {
    let flags = ["-h", "", "-k", socket_folder, "-p", PORT, "-c", "log_checkpoints=off"];
    let mut process = home.start("postgres", &home.data, &flags)?;
    while !PidFile::read(home).is_some_and(|file| file.pid == process.id() && file.is_ready) {
        if let Some(status) = process.exit_status() {
            bail!("postgres ended with {status}; {}", home.log_tail());
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(process)
}

/// The file `postmaster.pid`, which a running Postgres writes.
struct PidFile {
    pid: u32,
    data: PathBuf,
    socket_folder: PathBuf,
    is_ready: bool,
}

impl PidFile {
    fn read(home: &Home) -> Option<Self> {
        Self::parse(&fs::read_to_string(home.data.join("postmaster.pid")).ok()?)
    }

    fn parse(text: &str) -> Option<Self> {
        let line = |index| text.lines().nth(index).unwrap_or_default();
        Some(Self {
            pid: line(0).parse().ok()?,
            data: line(1).into(),
            socket_folder: line(4).into(),
            is_ready: line(7).trim() == "ready",
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_pid_file_says_ready_only_once_it_is_whole(pid: u32, data in r"/\PC*", sockets in r"/\PC*", written in 0..8usize) {
            let text = format!("{pid}\n{data}\n1700000000\n5432\n{sockets}\n\n  1  2\nready   \n");
            let file = PidFile::parse(&text).unwrap();
            prop_assert_eq!((file.pid, file.data, file.socket_folder, file.is_ready), (pid, data.into(), sockets.into(), true));
            let begun: String = text.split_inclusive('\n').take(written).collect();
            for early in [begun.clone(), begun + "starting\n"] {
                prop_assert!(PidFile::parse(&early).is_none_or(|file| !file.is_ready));
            }
        }
    }
}
