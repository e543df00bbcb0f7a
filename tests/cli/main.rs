//! The command line where it needs no server. `tests/e2e/cli` has the rest.

mod bad_server;
#[path = "../common/mod.rs"]
mod common;
mod requests;
mod usage;

use std::{net::SocketAddr, path::Path};

use ebbtide_sandbox::Server;

/// Runs the program in a folder of its own, against a loopback port on which nothing listens.
struct Cli(Server);

impl Cli {
    fn new() -> Self {
        Self(Server::new(env!("CARGO_BIN_EXE_ebbtide"), Path::new("unused")).unwrap())
    }

    /// Runs a command whose arguments have no spaces in them, and returns its standard output.
    #[track_caller]
    fn run(&self, line: &str, code: i32, words: &[&str]) -> String {
        common::finish(self.0.cli(&line.split(' ').collect::<Vec<_>>()), code, words)
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        self.0.folder().write(file, content).unwrap();
    }

    fn address(&self) -> SocketAddr {
        self.0.port().address()
    }
}
