//! `ebbtide plan`.

use serde_json::json;

use super::{
    Screen,
    connection::Connection,
    exit::{Exit, Failure},
    report::report,
    request::RequestFlags,
};

pub const HELP: &str =
    "Exit codes: 0 it can finish, 1 it cannot, 2 wrong usage, 3 it would be refused, 5 could not ask";

#[derive(clap::Args)]
pub struct Arguments {
    /// The form of the plan
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t = Format::Text)]
    output: Format,

    #[command(flatten)]
    request: RequestFlags,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub async fn run(arguments: Arguments, screen: &Screen) -> Result<Exit, Failure> {
    let plan = arguments.connection.open(screen).await?.plan(&arguments.request.into()).await?;
    match arguments.output {
        Format::Text => report(&plan).iter().for_each(|line| screen.print(line)),
        Format::Json => screen.print_json(&json!(plan)),
    }
    Ok(match (plan.accepted, plan.can_finish) {
        (false, _) => Exit::Refused,
        (true, false) => Exit::Failed,
        (true, true) => Exit::Done,
    })
}
