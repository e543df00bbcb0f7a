//! The program's command line.

use std::{env, process::ExitCode};

use clap::{Arg, CommandFactory, FromArgMatches, Parser};

use super::{serve::serve, settings::Settings};
use crate::cli;

#[derive(Parser)]
#[command(name = "ebbtide", version, about)]
enum Command {
    /// Run the server
    Serve(Box<Settings>),
    #[command(flatten)]
    Client(Box<cli::Command>),
}

pub async fn run() -> ExitCode {
    #[expect(deprecated, reason = "kube and sqlx use ring, and rustls takes one provider")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let matches = improve_variables(Command::command()).get_matches();
    match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Client(command) => cli::run(*command, Command::command).await,
        Command::Serve(settings) => match serve(*settings).await {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error:#}");
                ExitCode::FAILURE
            }
        },
    }
}

fn improve_variables(command: clap::Command) -> clap::Command {
    command.mut_args(improve_variable).mut_subcommands(improve_variables)
}

/// Treats a blank environment variable as unset, and makes an error in a variable's value name the variable.
fn improve_variable(flag: Arg) -> Arg {
    let Some(variable) = flag.get_env().and_then(|name| name.to_str()).map(str::to_owned) else { return flag };
    match env::var(&variable) {
        Ok(value) if value.trim().is_empty() => flag.env(None),
        // clap needs a `'static` name. This runs once, so the leak is bounded.
        Ok(_) if flag.get_action().takes_values() => flag.value_name(&*variable.leak()),
        _ => flag,
    }
}
