//! `ebbtide drain`.

use tokio::{
    select,
    signal::unix::{SignalKind, signal},
};
use uuid::Uuid;

use super::{
    Screen,
    connection::Connection,
    exit::{Exit, Failure},
    follow::follow,
    request::RequestFlags,
};
use crate::wire::{DrainRequest, Duration};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    request: RequestFlags,

    #[command(flatten)]
    connection: Connection,

    /// Running the same command with the same key follows the same drain [default: a random one]
    #[arg(long, value_name = "KEY", value_parser = key)]
    idempotency_key: Option<String>,

    /// How long the server may be away while the drain is followed
    #[arg(long, value_name = "TIME", default_value = "5m")]
    reconnect_timeout: Duration,
}

pub async fn run(arguments: Arguments, screen: &Screen) -> Result<Exit, Failure> {
    let key = arguments.idempotency_key.unwrap_or_else(|| Uuid::now_v7().to_string());
    let again = format!("the same command with --idempotency-key={key}");
    let request = DrainRequest::from(arguments.request);
    let client = arguments.connection.open(screen).await?;
    let mut ctrl_c = signal(SignalKind::interrupt()).map_err(|error| Failure::new(Exit::CouldNotAsk, error))?;

    let unsure = |failure: Failure| failure.and(format!("If the request did arrive, {again} follows its drain."));
    let drain = select! {
        created = client.create(&request, &key) => {
            created.map_err(|error| if error.may_pass() { unsure(error.into()) } else { error.into() })?
        }
        _ = ctrl_c.recv() => return Err(unsure(Failure::new(Exit::Detached, "the server had not answered yet"))),
    };

    let (id, client) = (drain.status.id, client.retrying_for(arguments.reconnect_timeout.as_std()));
    let failure = select! {
        followed = follow(&client, &drain.status, screen) => match followed {
            Ok(state) => return Ok(state.into()),
            Err(error) => Failure::from(error).and(format!("The outcome of drain {id} is not known.")),
        },
        _ = ctrl_c.recv() => Failure::new(Exit::Detached, format!("drain {id} goes on")),
    };
    Err(failure
        .and(format!("To follow it again, run {again}."))
        .and(format!("To stop it, POST /v1/drains/{id}/cancel.")))
}

fn key(text: &str) -> Result<String, &'static str> {
    let key = text.trim();
    let fits_a_header = !key.is_empty() && key.chars().all(|letter| letter.is_ascii_graphic() || letter == ' ');
    fits_a_header.then(|| key.to_owned()).ok_or("a key is made of printable ASCII characters")
}
