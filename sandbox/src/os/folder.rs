//! A temporary folder that never outlives the program.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result};

use super::cleanup_shell::CleanupShell;

/// A private temporary folder, removed when it is dropped or the program ends.
///
/// Dropping the folder waits for the processes that were started in it, so drop those processes first.
pub struct Folder {
    path: PathBuf,
    cleanup: CleanupShell,
}

impl Folder {
    pub fn new(purpose: &str) -> Result<Self> {
        let prefix = format!("ebbtide-sandbox-{purpose}-");
        let folder = tempfile::Builder::new()
            .prefix(&prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        let folder = folder.context("could not make a temporary folder")?;
        let cleanup = CleanupShell::start(include_str!("remove_folder.sh"), folder.path(), Stdio::null())?;
        Ok(Self { path: folder.keep(), cleanup })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.join(name);
        fs::write(&path, content).with_context(|| format!("could not write {}", path.display()))?;
        Ok(path)
    }

    /// Lets the processes of other users reach their own files in this folder.
    pub fn allow_traversal(&self) -> Result<()> {
        Ok(fs::set_permissions(&self.path, Permissions::from_mode(0o711))?)
    }

    /// Returns a pipe. The folder is not removed while any process keeps that pipe open.
    pub(crate) fn keep_alive(&self) -> Result<Stdio> {
        Ok(self.cleanup.input.try_clone()?.into())
    }
}
