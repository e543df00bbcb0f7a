use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result};

use crate::guard::Guard;

/// A private temporary folder, removed when it is dropped or the program ends.
///
/// Dropping it waits for the processes that were started in it, so it must be dropped after them.
pub struct Folder {
    path: PathBuf,
    janitor: Guard,
}

impl Folder {
    pub fn new(purpose: &str) -> Result<Self> {
        let prefix = format!("ebbtide-sandbox-{purpose}-");
        let folder = tempfile::Builder::new()
            .prefix(&prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        let folder = folder.context("could not make a temporary folder")?;
        let janitor = Guard::start(include_str!("janitor.sh"), folder.path(), Stdio::null())?;
        Ok(Self { path: folder.keep(), janitor })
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

    /// Lets a process of another user reach what it owns in here.
    pub fn let_others_pass(&self) -> Result<()> {
        Ok(fs::set_permissions(&self.path, Permissions::from_mode(0o711))?)
    }

    /// The folder stays for as long as some process holds this open.
    pub(crate) fn lease(&self) -> Result<Stdio> {
        Ok(self.janitor.input.try_clone()?.into())
    }
}
