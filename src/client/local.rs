//! Where a server leaves its address and its token, for the same user's commands.

use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use nix::unistd::geteuid;
use reqwest::Url;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";
/// Locked by the server while it runs.
pub const URL_FILE: &str = "url";
pub const TOKEN_FILE: &str = "admin-token";

/// The state folder where `EBBTIDE_STATE_DIR` names none.
pub fn default_folder() -> Option<PathBuf> {
    // Root's Postgres runs as another user, who cannot enter root's home.
    let parent =
        if geteuid().is_root() { Some("/var/lib".into()) } else { dirs::state_dir().or_else(dirs::data_local_dir) };
    parent.map(|parent| parent.join("ebbtide"))
}

pub fn token(folder: &Path) -> io::Result<Option<String>> {
    read(&folder.join(TOKEN_FILE), io::read_to_string)
}

/// The address of the server that runs now. A killed server leaves its file behind, but another program may have its
/// port by now. So the file counts only while it is locked.
pub fn url(folder: &Path) -> io::Result<Option<Url>> {
    let text = read(&folder.join(URL_FILE), |file| match file.try_lock_shared() {
        Ok(()) => Ok(String::new()),
        Err(TryLockError::WouldBlock) => io::read_to_string(file),
        Err(TryLockError::Error(error)) => Err(error),
    })?;
    Ok(text.and_then(|text| text.parse().ok()))
}

/// `None` if the file is missing or blank.
fn read(path: &Path, contents: impl Fn(File) -> io::Result<String>) -> io::Result<Option<String>> {
    match File::open(path).and_then(contents) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))),
    }
}
