//! A Postgres for this server alone, run from the installed binaries.
//!
//! It has no password and no TCP port. What guards it is the folder of its socket, which no other user can enter.

mod binaries;
mod process;
mod site;

use std::{
    fs::{self, File},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use process::{POLL, Process};
use site::Site;
use tempfile::TempDir;
use tokio::time::sleep;
use tracing::info;

use super::state_folder::StateFolder;

const USER: &str = "ebbtide";
const PORT: &str = "5432";
/// A socket's whole path has room for 103 bytes on macOS, and 107 on Linux.
const LONGEST_SOCKET_FOLDER: usize = 85;
/// The processes of a Postgres that was killed need a moment to let go of the data.
const RESTART_ATTEMPTS: u32 = 10;

/// Stops when it is dropped.
pub struct PrivatePostgres {
    process: Process,
    site: Site,
    socket_folder: String,
    _short_folder: Option<TempDir>,
}

impl PrivatePostgres {
    pub async fn start(state: &StateFolder) -> Result<Self> {
        let site = Site::prepare(state.path())?;
        if !site.data.exists() {
            create_data(&site).await?;
        }
        // Postgres reads the setting as a list, with quotes.
        let fits = |path: &&str| path.len() <= LONGEST_SOCKET_FOLDER && !path.contains([',', '"']);
        let (socket_folder, short_folder) = match site.home.to_str().filter(fits) {
            Some(home) => (home.to_owned(), None),
            None => site
                .scratch_folder(Path::new("/tmp"))
                .map(|short| (short.path().display().to_string(), Some(short)))?,
        };
        let mut attempts_left = if PidFile::read(&site).is_some() { RESTART_ATTEMPTS } else { 1 };
        let process = loop {
            stop_orphan(&site).await?;
            attempts_left -= 1;
            match launch(&site, &socket_folder).await {
                Err(_) if attempts_left > 0 => sleep(Duration::from_millis(500)).await,
                launched => break launched?,
            }
        };
        info!("the history is kept by a private Postgres in {}", site.data.display());
        Ok(Self { process, site, socket_folder, _short_folder: short_folder })
    }

    pub fn url(&self) -> String {
        // All is spelt out, so that no PG* variable can fill a gap.
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([("host", &*self.socket_folder), ("port", PORT), ("sslmode", "disable")]);
        format!("postgres://{USER}@localhost/postgres?{}", query.finish())
    }

    /// Returns only if Postgres ends of its own accord.
    pub async fn failure(&mut self) -> anyhow::Error {
        let status = self.process.exited().await;
        anyhow!("the private Postgres ended with {status}; {}", self.site.last_words())
    }
}

/// Under another name at first, so that a half-made database is never taken for a whole one.
async fn create_data(site: &Site) -> Result<()> {
    let draft = site.scratch_folder(&site.home)?;
    let flags = ["--username", USER, "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--no-locale"];
    site.run("initdb", draft.path(), &flags).await?;
    fs::rename(draft.path(), &site.data)?;
    Ok(File::open(&site.home)?.sync_all()?)
}

/// Stops the Postgres that a killed server left running.
async fn stop_orphan(site: &Site) -> Result<()> {
    // After a reboot the file's process id may be anybody's, and in a copied folder it is another Postgres's.
    let answers = |file: &PidFile| UnixStream::connect(file.socket_folder.join(format!(".s.PGSQL.{PORT}"))).is_ok();
    if PidFile::read(site).is_some_and(|file| file.data == site.data && answers(&file)) {
        info!("restarting the Postgres that an earlier server left running");
        site.run("pg_ctl", &site.data, &["stop", "--mode=fast"])
            .await
            .context("cannot stop the earlier Postgres")?;
    }
    Ok(())
}

async fn launch(site: &Site, socket_folder: &str) -> Result<Process> {
    let flags = ["-h", "", "-k", socket_folder, "-p", PORT, "-c", "log_checkpoints=off"];
    let mut process = site.start("postgres", &site.data, &flags)?;
    while !PidFile::read(site).is_some_and(|file| file.pid == process.id() && file.is_ready) {
        if let Some(status) = process.exit_status() {
            bail!("postgres ended with {status}; {}", site.last_words());
        }
        sleep(POLL).await;
    }
    Ok(process)
}

/// What a running Postgres says of itself.
struct PidFile {
    pid: u32,
    data: PathBuf,
    socket_folder: PathBuf,
    is_ready: bool,
}

impl PidFile {
    fn read(site: &Site) -> Option<Self> {
        Self::parse(&fs::read_to_string(site.data.join("postmaster.pid")).ok()?)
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
