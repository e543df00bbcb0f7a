//! Runs a visit of `tests/browser/visits.js` in headless Chromium.

use std::{env, process::Command};

use ebbtide_sandbox::{Process, Server, Signal, wait};

use super::Stage;

pub struct Visit(Process);

impl Visit {
    #[track_caller]
    pub fn start(stage: &Stage, name: &str, arguments: &[&str]) -> Self {
        let folder = stage.server.folder();
        let mut node = Command::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/visits.js"))
            .arg(name)
            .args(arguments);
        node.env_clear()
            .envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "CHROMIUM"));
        node.env("HOME", folder.path())
            .env("EBBTIDE_URL", stage.server.api().url())
            .env("EBBTIDE_TOKEN", Server::TOKEN);
        Self(Process::start("browser", node, folder, Signal::SIGTERM).expect("`./dev test` installs Node.js"))
    }

    #[track_caller]
    pub fn wait_for_cue(&mut self, cue: &str) {
        wait::until(&format!("the browser is {cue}"), || {
            assert!(self.0.exit_status().is_none(), "{}", self.0.log());
            self.0.log().contains(&format!("cue: {cue}"))
        });
    }

    #[track_caller]
    pub fn succeeds(mut self) {
        assert!(self.0.wait_for_exit(2 * wait::TIMEOUT).unwrap().success(), "{}", self.0.log());
    }
}
