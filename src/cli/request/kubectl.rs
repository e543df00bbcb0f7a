//! The flags of `kubectl drain` that match no field by name: what each means here, or what to use instead.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::{
    cli::{exit::Failure, input::values::switch, terminal::Screen},
    wire::{DrainRequest, Duration, PodAction},
};

const WHICH_CLUSTER: &str = "the server holds the kubeconfig; choose one of its clusters with --cluster";
const WHO: &str = "you are who your token says; set EBBTIDE_TOKEN or EBBTIDE_TOKEN_FILE";
const TRUST: &str = "to trust the Ebbtide server's certificate, set EBBTIDE_CA_FILE";
const DETAIL: &str = "leave it out; `ebbtide events --drain DRAIN` has every step";
const NO_USE: &str = "it tunes kubectl's own process; leave it out";

/// kubectl's global flags.
const FOREIGN: &[(&str, Option<char>, &str)] = &[
    ("context", None, WHICH_CLUSTER),
    ("kubeconfig", None, WHICH_CLUSTER),
    ("token", None, WHO),
    ("user", None, WHO),
    ("username", None, WHO),
    ("password", None, WHO),
    ("as", None, WHO),
    ("as-group", None, WHO),
    ("as-uid", None, WHO),
    ("client-certificate", None, WHO),
    ("client-key", None, WHO),
    ("certificate-authority", None, TRUST),
    ("insecure-skip-tls-verify", None, TRUST),
    ("tls-server-name", None, TRUST),
    ("v", Some('v'), DETAIL),
    ("vmodule", None, DETAIL),
    ("cache-dir", None, NO_USE),
    ("disable-compression", None, NO_USE),
    ("kuberc", None, NO_USE),
    ("log-flush-frequency", None, NO_USE),
    ("match-server-version", None, NO_USE),
    ("profile", None, NO_USE),
    ("profile-output", None, NO_USE),
    ("warnings-as-errors", None, NO_USE),
    ("server", Some('s'), "name the Ebbtide server with --url, and its cluster with --cluster"),
    ("namespace", Some('n'), "a drain covers every namespace; narrow it with --pod-selector"),
    ("request-timeout", None, "use --timeout for a node, or --reconnect-timeout for the server"),
];

#[derive(Args)]
#[command(next_help_heading = "As in kubectl drain")]
pub struct KubectlFlags {
    /// The same as --unreplicated=evict; it does not go past budgets
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    force: Option<bool>,

    /// The same as --local-storage=evict
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    #[arg(alias = "delete-local-data")]
    delete_emptydir_data: Option<bool>,

    /// Changes nothing: a DaemonSet's pods are always left
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    ignore_daemonsets: Option<bool>,

    /// The same as --stuck-timeout; with 0, a terminating pod is waited for until --timeout
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    skip_wait_for_delete_timeout: Option<i32>,

    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = switch)]
    #[arg(hide = true)]
    disable_eviction: Option<bool>,

    #[arg(long, hide = true)]
    chunk_size: Option<u64>,

    #[command(flatten)]
    foreign: Foreign,
}

impl KubectlFlags {
    pub fn apply(self, request: &mut DrainRequest, screen: &Screen) -> Result<(), Failure> {
        if let Foreign(Some((flag, advice))) = self.foreign {
            return Err(Failure::usage(format!("--{flag} is kubectl's: {advice}")));
        }
        if self.disable_eviction == Some(true) {
            return Err(Failure::usage("--disable-eviction is not honoured: Ebbtide always asks the budgets first").and(
                "An admin can go past them with --timeout=1m --on-timeout=force, or for one pod with `ebbtide force`.",
            ));
        }
        if self.ignore_daemonsets == Some(false) {
            return Err(Failure::usage(
                "--ignore-daemonsets=false is not honoured: a DaemonSet's pods are always left",
            )
            .and("Leave the flag out. `ebbtide plan` lists those pods."));
        }
        if self.chunk_size.is_some() {
            screen.note("--chunk-size changes nothing, and can be left out: the server reads the cluster.");
        }
        let action = |is_allowed| if is_allowed { PodAction::Evict } else { PodAction::Refuse };
        let pods = &mut request.pods;
        pods.unreplicated = self.force.map_or(pods.unreplicated, action);
        pods.local_storage = self.delete_emptydir_data.map_or(pods.local_storage, action);
        request.stuck_timeout = match self.skip_wait_for_delete_timeout {
            None => request.stuck_timeout,
            Some(..=0) => Duration::LONGEST,
            Some(seconds) => Duration::LONGEST.min(Duration::seconds(seconds.into())),
        };
        Ok(())
    }
}

/// One of [`FOREIGN`] that was given, with its advice.
struct Foreign(Option<(&'static str, &'static str)>);

impl Args for Foreign {
    fn augment_args(command: Command) -> Command {
        command.args(FOREIGN.iter().map(|&(long, short, _)| {
            Arg::new(long)
                .long(long)
                .short(short)
                .num_args(0..=1)
                .action(ArgAction::Append)
                .hide(true)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Foreign {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            FOREIGN
                .iter()
                .find(|(long, ..)| matches.contains_id(long))
                .map(|&(long, _, advice)| (long, advice)),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
