//! `ebbtide drain`.

use serde_json::json;
use tokio::select;
use uuid::Uuid;

use super::plan;
use crate::{
    cli::{
        exit::{Exit, Failure},
        follow::{Following, Interrupts},
        request::RequestFlags,
        terminal::Screen,
    },
    wire::Mode,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the drain's id once it is accepted, and exit
    #[arg(long, conflicts_with_all = ["exec", "cancel_on_interrupt"])]
    detach: bool,

    /// Change nothing: server prints the plan, and client the request
    #[arg(long, value_enum, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "server")]
    dry_run: DryRun,

    /// Running the same command with the same key follows the same drain [default: a random one]
    #[arg(long, value_name = "KEY", value_parser = key)]
    idempotency_key: Option<String>,

    #[command(flatten)]
    request: RequestFlags,

    #[command(flatten)]
    following: Following,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DryRun {
    #[value(alias = "false")]
    None,
    Client,
    #[value(alias = "true")]
    Server,
}

pub async fn run(arguments: Arguments, screen: &Screen) -> Result<Exit, Failure> {
    let following = arguments.following;
    let request = arguments.request.read(following.exec.as_ref().map(|_| Mode::Rolling), screen)?;
    if arguments.dry_run == DryRun::Client {
        screen.print_json(&json!(request));
        return Ok(Exit::Done);
    }
    let client = following.connection.open(screen).await?;
    if arguments.dry_run == DryRun::Server {
        return plan::show(&client, &request, following.output, screen).await;
    }

    let key = arguments.idempotency_key.unwrap_or_else(|| Uuid::now_v7().to_string());
    let again = format!("the same command with --idempotency-key={key}");
    let unsure = |failure: Failure| failure.and(format!("If the request did arrive, {again} follows its drain."));
    let mut interrupts = Interrupts::catch()?;
    let drain = select! {
        created = client.create(&request, &key) => {
            created.map_err(|error| if error.may_have_had_effect() { unsure(error.into()) } else { error.into() })?
        }
        // With --cancel-on-interrupt, wait for the answer: a cancel needs the drain's id.
        () = interrupts.next(), if !following.cancel_on_interrupt => {
            return Err(unsure(Failure::new(Exit::Detached, "the server had not answered yet")));
        }
    };
    if arguments.detach {
        following.output.show(screen, &drain, || vec![drain.status.id.to_string()]);
        return Ok(Exit::Done);
    }
    following.to_the_end(client, &drain, interrupts, screen).await
}

fn key(text: &str) -> Result<String, &'static str> {
    let key = text.trim();
    let fits_a_header = !key.is_empty() && key.chars().all(|letter| letter.is_ascii_graphic() || letter == ' ');
    fits_a_header.then(|| key.to_owned()).ok_or("a key is made of printable ASCII characters")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_key_is_refused_unless_a_header_carries_it_unchanged(text in "[ \r]?[ -~]{0,8}\n?|(?s).{0,8}") {
            let header = http::HeaderValue::try_from(text.trim()).ok();
            let carried =
                header.as_ref().and_then(|value| value.to_str().ok()).filter(|text| !text.is_empty() && !text.contains('\t'));
            prop_assert_eq!(key(&text).ok(), carried.map(str::to_owned));
        }
    }
}
