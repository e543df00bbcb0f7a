//! Where a server leaves its address and its token, for the same user's commands.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use nix::unistd::geteuid;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";
/// Exists while the server runs.
pub const URL_FILE: &str = "url";
pub const TOKEN_FILE: &str = "admin-token";

/// The state folder where `EBBTIDE_STATE_DIR` names none.
pub fn default_folder() -> Option<PathBuf> {
    // Root's Postgres runs as another user, who cannot enter root's home.
    let parent =
        if geteuid().is_root() { Some("/var/lib".into()) } else { dirs::state_dir().or_else(dirs::data_local_dir) };
    parent.map(|parent| parent.join("ebbtide"))
}

/// A file that is missing or blank holds nothing.
pub fn read(folder: &Path, name: &str) -> io::Result<Option<String>> {
    let path = folder.join(name);
    match fs::read_to_string(&path) {
        Ok(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display()))),
    }
}
