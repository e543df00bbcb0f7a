//! Finds an installed Postgres.

use std::{
    cmp::Reverse,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, bail};

/// Where packages keep the server off the `PATH`: a parent folder, and how the name of each version's folder starts.
const PACKAGE_FOLDERS: [(&str, &str); 5] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
];

pub struct Binaries {
    pub folder: PathBuf,
    major: u32,
}

impl Binaries {
    /// Finds the version that can read `data`. With no data yet, takes the first on the `PATH`, or else the newest.
    pub fn for_data(data: &Path) -> Result<Self> {
        let wanted = fs::read_to_string(data.join("PG_VERSION")).ok().and_then(|text| major(&text));
        let mut others = Vec::new();
        for found in on_path().chain(std::iter::once_with(in_package_folders).flatten()) {
            if wanted.is_none_or(|wanted| wanted == found.major) {
                return Ok(found);
            }
            others.push(found);
        }
        match (wanted, others.first()) {
            (Some(wanted), Some(other)) => bail!(
                "the data in {} needs Postgres {wanted}, but {} has Postgres {}: put version {wanted} on the PATH, or run pg_upgrade",
                data.display(),
                other.folder.display(),
                other.major
            ),
            _ => bail!("no Postgres is installed (postgres, initdb and pg_ctl): install it, or set DATABASE_URL"),
        }
    }

    fn at(folder: PathBuf) -> Option<Self> {
        if !["initdb", "pg_ctl"].iter().all(|name| folder.join(name).is_file()) {
            return None;
        }
        let output = Command::new(folder.join("postgres")).arg("--version").output().ok()?;
        Some(Self { major: major(&String::from_utf8_lossy(&output.stdout))?, folder })
    }
}

fn on_path() -> impl Iterator<Item = Binaries> {
    let programs = which::which_all("postgres").into_iter().flatten();
    programs.filter_map(|program| Binaries::at(program.canonicalize().ok()?.parent()?.to_owned()))
}

fn in_package_folders() -> Vec<Binaries> {
    let folders = PACKAGE_FOLDERS.iter().flat_map(|(parent, prefix)| {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
    });
    let mut found: Vec<_> = folders.filter_map(|entry| Binaries::at(entry.path().join("bin"))).collect();
    found.sort_by_key(|binaries| Reverse(binaries.major));
    found
}

/// The first number in a text such as `postgres (PostgreSQL) 15.8 (Debian 15.8-1)`.
fn major(text: &str) -> Option<u32> {
    text.split(|letter: char| !letter.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_major_version_is_the_first_number(
            before in r"|postgres \(PostgreSQL\) |[^0-9]*",
            version in 9..100u32,
            after in r"|\n|beta1|\.[0-9]{1,2} .*",
        ) {
            prop_assert_eq!(major(&before), None);
            prop_assert_eq!(major(&format!("{before}{version}{after}")), Some(version));
        }
    }
}
