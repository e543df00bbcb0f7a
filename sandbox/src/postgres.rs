//! A real Postgres server, and a new database for each test.

use std::{
    net::SocketAddr,
    os::unix::process::CommandExt,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use anyhow::{Context, Result};
use nix::{
    sys::signal::Signal,
    unistd::{User, chown, geteuid},
};

use crate::{
    net::Port,
    os::{Folder, Process},
    tools,
};

const USER: &str = "ebbtide";

const SETTINGS: [&str; 4] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "dynamic_shared_memory_type=mmap",
    "max_connections=500",
];

/// A Postgres server on loopback that accepts any password.
pub struct Postgres {
    process: Option<Process>,
    fsync: &'static str,
    port: Port,
    folder: Folder,
}

impl Postgres {
    /// Starts with `fsync` off. A commit still survives a crash of Postgres, but not a crash of the machine.
    pub fn start() -> Result<Self> {
        Self::start_with("fsync=off")
    }

    /// With Postgres's default durability, for measurements.
    pub fn start_durable() -> Result<Self> {
        Self::start_with("fsync=on")
    }

    fn start_with(fsync: &'static str) -> Result<Self> {
        let folder = Folder::new("postgres")?;
        if let Some(user) = unprivileged_user()? {
            chown(folder.path(), Some(user.uid), Some(user.gid))?;
        }
        let flags = ["--username", USER, "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
        tools::run(server_command("initdb", &folder)?.args(flags))?;
        let mut postgres = Self { process: None, fsync, port: Port::claim()?, folder };
        postgres.restart()?;
        Ok(postgres)
    }

    /// Stops at once, with no checkpoint: the next start has to replay the log.
    pub fn crash(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) -> Result<()> {
        self.crash();
        let mut command = server_command("postgres", &self.folder)?;
        command.args(["-p", &self.port.address().port().to_string()]);
        command.args(SETTINGS.iter().chain([&self.fsync]).flat_map(|setting| ["-c", setting]));
        let mut process = Process::start("postgres", command, &self.folder, Signal::SIGQUIT)?;
        process.wait_until_ready(|| self.maintenance().query("SELECT 1").is_ok())?;
        self.process = Some(process);
        Ok(())
    }

    /// A new, empty database.
    pub fn create_database(&self) -> Result<Database> {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test_{}", CREATED.fetch_add(1, Ordering::Relaxed));
        self.maintenance().query(&format!("CREATE DATABASE {name}"))?;
        Ok(Database { address: self.port.address(), name })
    }

    fn maintenance(&self) -> Database {
        Database { address: self.port.address(), name: "postgres".to_owned() }
    }
}

/// Postgres refuses to run as root.
fn unprivileged_user() -> Result<Option<User>> {
    let nobody = || User::from_name("nobody")?.context("Postgres cannot run as root, and there is no user `nobody`");
    geteuid().is_root().then(nobody).transpose()
}

fn server_command(name: &str, folder: &Folder) -> Result<Command> {
    let mut command = tools::command(name)?;
    command.arg("-D").arg(folder.join("data"));
    if let Some(user) = unprivileged_user()? {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    Ok(command)
}

#[derive(Clone)]
pub struct Database {
    pub address: SocketAddr,
    pub name: String,
}

impl Database {
    /// Every URL has this password, so that a test can check that it does not leak.
    pub const PASSWORD: &str = "sandbox-database-password";

    pub fn url(&self) -> String {
        format!("postgres://{USER}:{}@{}/{}", Self::PASSWORD, self.address, self.name)
    }

    /// The same database, reached through `address`.
    pub fn through(&self, address: SocketAddr) -> Self {
        Self { address, name: self.name.clone() }
    }

    /// Backs this database up with `pg_dump`, and restores the backup into the empty database `target`.
    pub fn restore_into(&self, target: &Self) -> Result<()> {
        let folder = Folder::new("backup")?;
        let dump = folder.join("dump");
        tools::run(tools::command("pg_dump")?.args(["--format=custom", &self.url(), "--file"]).arg(&dump))?;
        tools::run(tools::command("pg_restore")?.args(["--dbname", &target.url()]).arg(&dump)).map(drop)
    }

    /// Runs SQL, and returns a line for each row.
    pub fn query(&self, sql: &str) -> Result<String> {
        let flags = ["--no-psqlrc", "--tuples-only", "--no-align", "--command", sql, &self.url()];
        tools::run(tools::command("psql")?.args(flags))
    }
}
