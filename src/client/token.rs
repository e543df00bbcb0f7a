use std::{fs, path::PathBuf};

use reqwest::header::HeaderValue;

use super::Error;

// No `Debug`, for its secret.
#[derive(Clone)]
pub enum Token {
    Fixed(String),
    /// Read for each call, since a kubelet replaces a projected token before it expires.
    File(PathBuf),
}

impl Token {
    pub(super) fn header(&self) -> Result<HeaderValue, Error> {
        let secret = match self {
            Self::Fixed(secret) => secret.clone(),
            // The path is not quoted, in case it is a token in the wrong variable.
            Self::File(path) => fs::read_to_string(path)
                .map_err(|error| Error::Setup(format!("cannot read the file in EBBTIDE_TOKEN_FILE: {error}")))?,
        };
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", secret.trim_start_matches('\u{feff}').trim()))
            .map_err(|_| Error::Setup("the token has a character that HTTP cannot carry".into()))?;
        bearer.set_sensitive(true);
        Ok(bearer)
    }
}
