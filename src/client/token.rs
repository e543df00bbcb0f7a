//! Where the bearer token comes from.

use std::{fs, path::PathBuf};

use reqwest::{Url, header::HeaderValue};

use super::{error::Error, local};

// No `Debug`, so that the secret cannot reach a log.
#[derive(Clone)]
pub enum Token {
    Fixed(String),
    /// Read for each call, since a kubelet replaces a projected token before it expires.
    File(PathBuf),
    /// The token in a state folder. It is sent only while that folder's server runs, and only to that server.
    Local {
        folder: PathBuf,
        secret: String,
    },
}

impl Token {
    pub(super) fn header(&self, to: &Url) -> Result<HeaderValue, Error> {
        let secret = match self {
            Self::Fixed(secret) => secret.clone(),
            Self::Local { folder, secret } => match local::url(folder) {
                Ok(Some(url)) if url == *to => secret.clone(),
                Ok(_) => {
                    return Err(Error::Unreachable { url: to.to_string(), cause: "the local server has ended".into() });
                }
                Err(error) => return Err(Error::Setup(error.to_string())),
            },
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
