//! `ebbtide token` and `ebbtide whoami`.

use jiff::Timestamp;

use crate::{
    cli::{
        exit::{Exit, Failure},
        input::values::named,
        server::connection::Connection,
        terminal::{
            Screen,
            output::{Output, Table, or_dash, to_the_second},
        },
    },
    wire::{ClusterName, Duration, Role, TokenRequest, TokenView},
};

#[derive(clap::Args)]
pub struct CommonFlags {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a token, and print its secret this once
    Create {
        /// It appears in the history as token:NAME
        name: String,

        /// viewer, operator or admin
        #[arg(long, value_parser = named::<Role>)]
        role: Role,

        /// Limit it to this cluster; may be repeated
        #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',')]
        clusters: Vec<String>,

        /// Such as 12h or 90d [default: it lasts until it is revoked]
        #[arg(long, value_name = "TIME")]
        expires_in: Option<Duration>,

        #[command(flatten)]
        common: CommonFlags,
    },
    /// List the tokens, without their secrets
    List(CommonFlags),
    /// Revoke a token, at once
    Revoke {
        name: String,

        #[command(flatten)]
        common: CommonFlags,
    },
}

pub async fn run(command: Command, screen: &Screen) -> Result<Exit, Failure> {
    let (Command::Create { common, .. } | Command::List(common) | Command::Revoke { common, .. }) = &command;
    let client = common.connection.open(screen).await?;
    let output = common.output;
    match command {
        Command::Create { name, role, clusters, expires_in, .. } => {
            let clusters = (!clusters.is_empty()).then(|| clusters.iter().map(|name| name.trim().into()).collect());
            let request = TokenRequest { name: name.trim().into(), role, clusters, expires_in };
            let issued = client.create_token(&request).await?;
            screen.note(&format!("Created the {role} token {}. Its secret is shown only this once.", request.name));
            output.show(screen, &issued, || vec![issued.secret.clone()]);
        }
        Command::List(_) => {
            let tokens = client.tokens().await?;
            let headings = ["NAME", "ROLE", "CLUSTERS", "STATE", "EXPIRES", "BY"];
            output.show(screen, &tokens, || Table::whole(headings, tokens.iter().map(row)));
        }
        Command::Revoke { name, .. } => {
            let token = client.revoke_token(name.trim().trim_start_matches("token:")).await?;
            output.show(screen, &token, || vec![format!("revoked {}", token.name)]);
        }
    }
    Ok(Exit::Done)
}

pub async fn whoami(common: CommonFlags, screen: &Screen) -> Result<Exit, Failure> {
    let me = common.connection.open(screen).await?.whoami().await?;
    let row = [me.actor.to_string(), me.role.to_string(), cluster_list(me.clusters.as_deref())];
    common
        .output
        .show(screen, &me, || Table::whole(["ACTOR", "ROLE", "CLUSTERS"], [row].into_iter()));
    Ok(Exit::Done)
}

fn row(token: &TokenView) -> [String; 6] {
    let state = match (token.revoked_at, token.expires_at) {
        (Some(_), _) => "revoked",
        (_, Some(end)) if end <= Timestamp::now() => "expired",
        _ => "active",
    };
    let clusters = cluster_list(token.clusters.as_deref());
    let expires = or_dash(token.expires_at.map(to_the_second));
    [token.name.to_string(), token.role.to_string(), clusters, state.into(), expires, token.created_by.to_string()]
}

fn cluster_list(clusters: Option<&[ClusterName]>) -> String {
    clusters.map_or_else(|| "all".into(), |clusters| clusters.join(","))
}
