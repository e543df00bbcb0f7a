//! `ebbtide plan`.

use crate::{
    cli::{
        exit::{Exit, Failure},
        request::RequestFlags,
        server::connection::Connection,
        terminal::{Screen, output::Output},
        text::plan::report,
    },
    client::Client,
    wire::DrainRequest,
};

pub const HELP: &str =
    "Exit codes: 0 it can finish, 1 it cannot, 2 wrong usage, 3 it would be refused, 5 could not ask";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    request: RequestFlags,

    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments, screen: &Screen) -> Result<Exit, Failure> {
    let request = arguments.request.read(None, screen)?;
    show(&arguments.connection.open(screen).await?, &request, arguments.output, screen).await
}

pub async fn show(client: &Client, request: &DrainRequest, output: Output, screen: &Screen) -> Result<Exit, Failure> {
    let plan = client.plan(request).await?;
    output.show(screen, &plan, || report(&plan));
    Ok(match (plan.accepted, plan.can_finish) {
        (false, _) => Exit::Refused,
        (true, false) => Exit::Failed,
        (true, true) => Exit::Done,
    })
}
