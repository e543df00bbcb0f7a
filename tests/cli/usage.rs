//! Wrong usage, and shell completion.

use crate::Cli;

#[test]
fn wrong_usage_is_explained_before_any_call() {
    let cli = Cli::new();
    cli.run("drain", 2, &["NODE"]);
    cli.run("drain a --timeout soon", 2, &["--timeout", "soon"]);
    cli.run("drain --nodes-from -", 2, &["no node is named"]);
    cli.run("drain a --exec=\t", 2, &["empty"]);
    cli.run("events --since 01/02/2027", 2, &["swapped"]);
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let cli = Cli::new();
    for shell in ["bash", "zsh", "fish"] {
        cli.run(&format!("completions {shell}"), 0, &["serve", "checkpoint", "max-parallel"]);
    }
}
