//! A file, or standard input.

use std::{ffi::OsString, fs, io, path::PathBuf};

use crate::cli::exit::Failure;

#[derive(Clone)]
pub enum Source {
    Stdin,
    File(PathBuf),
}

impl From<OsString> for Source {
    fn from(name: OsString) -> Self {
        if name == "-" { Self::Stdin } else { Self::File(name.into()) }
    }
}

impl Source {
    pub fn parse<T>(&self, parser: impl Fn(&str) -> Result<T, String>) -> Result<T, Failure> {
        let (name, text) = match self {
            Self::Stdin => ("standard input".into(), io::read_to_string(io::stdin())),
            Self::File(path) => (path.display().to_string(), fs::read_to_string(path)),
        };
        let parsed = text
            .map_err(|error| error.to_string())
            .and_then(|text| parser(text.trim_start_matches('\u{feff}')));
        parsed.map_err(|error| Failure::usage(format!("{name}: {error}")))
    }
}
