//! Runs the `ebbtide` binary, as a server and as the CLI.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};

use anyhow::Result;
use nix::sys::signal::Signal;
use serde_json::Value;

use super::Drain;
use crate::{
    net::{Client, Port},
    os::{Folder, Process},
    tools,
    wait::{self, TIMEOUT},
};

/// An `ebbtide serve` process that keeps its port and its folder across restarts.
///
/// The process gets only the settings given here, so it cannot reach the user's own cluster, database or state.
pub struct Server {
    process: Option<Process>,
    program: PathBuf,
    settings: BTreeMap<String, OsString>,
    api: Client,
    /// Where the output of the latest start begins in the log.
    log_start: usize,
    port: Port,
    folder: Folder,
}

impl Server {
    pub const TOKEN: &str = "sandbox-admin-token-for-loopback-only";

    /// Does not start the process. Unless `DATABASE_URL` is set, the server will run its private Postgres.
    pub fn new(program: impl Into<PathBuf>, kubeconfig: &Path) -> Result<Self> {
        let (port, folder) = (Port::claim()?, Folder::new("server")?);
        folder.allow_traversal()?;
        let home = folder.path().to_owned();
        let api = Client::new(format!("http://{port}"), &[])?.with_token(Some(Self::TOKEN));
        let (program, settings) = (program.into(), BTreeMap::new());
        let mut server = Self { process: None, program, settings, api, log_start: 0, port, folder };
        server.set("PATH", tools::search_path());
        server.set("HOME", home);
        server.set("KUBECONFIG", kubeconfig);
        server.set("EBBTIDE_STATE_DIR", server.folder.join("state"));
        server.set("EBBTIDE_LISTEN", server.port.to_string());
        server.set("EBBTIDE_ADMIN_TOKEN", Self::TOKEN);
        Ok(server)
    }

    /// Another replica with the same settings, not yet started.
    pub fn replica(&self) -> Result<Self> {
        let mut replica = Self::new(&self.program, Path::new(""))?;
        let is_own = |name: &str| matches!(name, "HOME" | "EBBTIDE_STATE_DIR" | "EBBTIDE_LISTEN");
        replica.settings.retain(|name, _| is_own(name));
        replica
            .settings
            .extend(self.settings.clone().into_iter().filter(|(name, _)| !is_own(name)));
        Ok(replica)
    }

    /// Sets an environment variable, from the next start on.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.settings.insert(name.to_owned(), value.as_ref().to_owned());
    }

    pub fn unset(&mut self, name: &str) {
        self.settings.remove(name);
    }

    /// Starts the process, and does not wait for it.
    pub fn launch(&mut self) -> Result<&mut Process> {
        self.log_start = self.log().len();
        self.process = None;
        let mut command = self.command(&["serve"]);
        command.envs(&self.settings);
        Ok(self.process.insert(Process::start("ebbtide", command, &self.folder, Signal::SIGTERM)?))
    }

    /// Starts the process, and waits until it is ready.
    pub fn start(&mut self) -> Result<()> {
        let api = self.api.clone();
        self.launch()?.wait_until_ready(|| api.get("/readyz").succeeds())
    }

    #[track_caller]
    fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("the server was started")
    }

    #[track_caller]
    fn end(&mut self, signal: Signal) -> ExitStatus {
        self.process().signal(signal);
        self.process().wait_for_exit(TIMEOUT).unwrap()
    }

    /// The id of its process.
    pub fn id(&mut self) -> u32 {
        self.process().id()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.end(Signal::SIGKILL);
    }

    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.end(Signal::SIGTERM)
    }

    pub fn freeze(&mut self) {
        self.process().signal(Signal::SIGSTOP);
    }

    pub fn thaw(&mut self) {
        self.process().signal(Signal::SIGCONT);
    }

    /// Everything that the server has printed, across restarts.
    pub fn log(&self) -> String {
        self.process.as_ref().map(Process::log).unwrap_or_default()
    }

    /// Whether the server holds the cluster's lease, according to its log since the latest start.
    pub fn leads(&self, cluster: &str) -> bool {
        let (log, span) = (self.log(), format!("cluster={cluster}}}"));
        let mut lines = log.get(self.log_start..).unwrap_or_default().lines();
        let latest = lines.rfind(|line| line.contains("holding the lease") && line.contains(&span));
        latest.is_some_and(|line| !line.contains("no longer"))
    }

    pub fn port(&self) -> &Port {
        &self.port
    }

    /// The server's home folder. Its state is in the subfolder `state`.
    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// The REST API, with the admin token.
    pub fn api(&self) -> &Client {
        &self.api
    }

    /// Requests a drain, and asserts that the server accepts it.
    #[track_caller]
    pub fn drain(&self, request: &Value) -> Drain {
        Drain::new(&self.api, &self.api.post("/v1/drains", request).ok())
    }

    /// An `ebbtide` command that talks to this server.
    pub fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command
            .env("HOME", self.folder.path())
            .env("EBBTIDE_STATE_DIR", self.folder.join("state"));
        command.env("EBBTIDE_URL", self.api.url()).env("EBBTIDE_TOKEN", Self::TOKEN);
        command
    }

    /// Starts a command from [`Self::cli`], with its output in its log.
    pub fn run(&self, command: Command) -> Result<Process> {
        Process::start("cli", command, &self.folder, Signal::SIGKILL)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).env_clear().current_dir(self.folder.path());
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if wait::is_failing()
            && let Some(process) = &self.process
        {
            eprintln!("{}", process.log_tail());
        }
    }
}
