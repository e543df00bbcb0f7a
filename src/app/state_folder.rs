//! What a server keeps on disk when it was given no database or no token.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::Write,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::geteuid;
use tempfile::NamedTempFile;
use tracing::info;

use super::settings::check_token;
use crate::client::local::{self, TOKEN_FILE, URL_FILE};

/// Locked for one server, until this value is dropped or the process ends.
pub struct StateFolder {
    path: PathBuf,
    _lock: File,
    /// The lock on this file tells the CLI that the server at the address is still running.
    url_file: Option<File>,
}

impl StateFolder {
    pub fn open(chosen: Option<&Path>) -> Result<Self> {
        let path = chosen.map(Path::to_owned).or_else(local::default_folder);
        let path = path.context("this user has no home folder: set EBBTIDE_STATE_DIR")?;
        Self::lock(&path).with_context(|| format!("cannot use the state folder {} (EBBTIDE_STATE_DIR)", path.display()))
    }

    fn lock(path: &Path) -> Result<Self> {
        // Under root, Postgres runs as another user, who must be able to pass through this folder.
        DirBuilder::new()
            .recursive(true)
            .mode(if geteuid().is_root() { 0o711 } else { 0o700 })
            .create(path)?;
        let path = path.canonicalize()?;
        let metadata = path.metadata()?;
        let is_ours = metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o002 == 0;
        ensure!(is_ours, "another user owns it or can write to it");
        let lock = File::options().create(true).append(true).mode(0o600).open(path.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!("another `ebbtide serve` is using it"),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        let folder = Self { path, _lock: lock, url_file: None };
        folder.remove_address();
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The token of earlier runs, or else a new one.
    pub fn admin_token(&self) -> Result<String> {
        let file = self.path.join(TOKEN_FILE);
        let token = local::token(&self.path)?.unwrap_or_else(|| hex::encode(rand::random::<[u8; 32]>()));
        check_token(&token).with_context(|| format!("the token in {} cannot be used", file.display()))?;
        // An existing token is written again too, because its file may have been restored with wider permissions.
        self.write(TOKEN_FILE, &token)?;
        info!("the admin token is in {}", file.display());
        Ok(token)
    }

    /// Tells this user's commands where the server listens.
    pub fn publish_address(&mut self, scheme: &str, mut address: SocketAddr) -> Result<()> {
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let file = self.write(URL_FILE, &format!("{scheme}://{address}"))?;
        // This may wait for a moment: the CLI takes the lock briefly to test it.
        self.url_file
            .insert(file)
            .lock()
            .context("cannot lock the file with the server's address")
    }

    fn remove_address(&self) {
        let _ = fs::remove_file(self.path.join(URL_FILE));
    }

    /// Writes the file atomically. Only this user can read it.
    fn write(&self, name: &str, line: &str) -> Result<File> {
        let path = self.path.join(name);
        let write = || {
            let mut file = NamedTempFile::new_in(&self.path)?;
            writeln!(file, "{line}")?;
            file.as_file().sync_all()?;
            file.persist(&path).map_err(std::io::Error::from)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Drop for StateFolder {
    fn drop(&mut self) {
        self.remove_address();
    }
}
