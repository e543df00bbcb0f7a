//! Which server to call, and with which token.

use std::{env, path::PathBuf, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    Screen,
    exit::{Exit, Failure},
};
use crate::client::{Client, Contact, Token, Url, local};

/// Enough for a server that has just been started, and short enough for somebody who mistyped its address.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

// The token has no flag, since every user of a machine can read a command line.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Connection {
    /// The server, whose token is in EBBTIDE_TOKEN [default: the local server]
    #[arg(long, env = "EBBTIDE_URL", hide_env_values = true)]
    url: Option<String>,

    /// A file that holds the token, and is read again for each call; it goes before EBBTIDE_TOKEN
    #[arg(long, env = "EBBTIDE_TOKEN_FILE", hide_env_values = true, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// The certificates, in PEM, to trust instead of the system's
    #[arg(long, env = "EBBTIDE_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,

    /// The local server's state folder
    #[arg(long, env = "EBBTIDE_STATE_DIR")]
    state_dir: Option<PathBuf>,
}

impl Connection {
    pub async fn open(&self, screen: &Screen) -> Result<Client, Failure> {
        let token = env::var("EBBTIDE_TOKEN").ok().filter(|token| !token.trim().is_empty());
        let token = self.token_file.clone().map(Token::File).or(token.map(Token::Fixed));
        let url = match &self.url {
            Some(url) => url.clone(),
            None if token.is_some() => {
                self.local(local::URL_FILE)?.unwrap_or_else(|| format!("http://{}", local::DEFAULT_ADDRESS))
            }
            None => self.wait_for_local_url(screen).await?,
        };
        let url = parse_url(&url)?;
        let token = token.map_or_else(|| self.local_token_for(&url).map(Token::Fixed), Ok)?;
        let screen = screen.clone();
        Ok(Client::new(url, token, self.ca_file.as_deref())?.retrying_for(FIRST_CONTACT).observed_by(move |contact| {
            match contact {
                Contact::Lost(error) => screen.note(&format!("{error}; trying again")),
                Contact::Restored => screen.note("the server answers"),
            }
        }))
    }

    async fn wait_for_local_url(&self, screen: &Screen) -> Result<String, Failure> {
        if self.local(local::URL_FILE)?.is_none() {
            screen.note("EBBTIDE_URL is not set; waiting for a local server");
        }
        let began = Instant::now();
        while began.elapsed() < FIRST_CONTACT {
            if let Some(url) = self.local(local::URL_FILE)? {
                return Ok(url);
            }
            sleep(Duration::from_millis(100)).await;
        }
        let advice = "Start one with `ebbtide serve`, or set EBBTIDE_URL and EBBTIDE_TOKEN.";
        Err(Failure::new(Exit::CouldNotAsk, "no local server is running").and(advice))
    }

    /// The local server's token goes to that server's address, and nowhere else.
    fn local_token_for(&self, url: &Url) -> Result<String, Failure> {
        let is_local = self.local(local::URL_FILE)?.is_some_and(|local| Url::parse(&local).as_ref() == Ok(url));
        let token = if is_local { self.local(local::TOKEN_FILE)? } else { None };
        token.ok_or_else(|| Failure::new(Exit::Usage, format!("set EBBTIDE_TOKEN to a token of {url}")))
    }

    fn local(&self, file: &str) -> Result<Option<String>, Failure> {
        let Some(folder) = self.state_dir.clone().or_else(local::default_folder) else { return Ok(None) };
        local::read(&folder, file).map_err(|error| Failure::new(Exit::CouldNotAsk, error))
    }
}

/// The error does not quote the text, which may hold a password.
fn parse_url(text: &str) -> Result<Url, Failure> {
    let is_plain = |url: &Url| {
        let has_extras = !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some();
        matches!(url.scheme(), "http" | "https") && !has_extras
    };
    let wrong = || Failure::new(Exit::Usage, "EBBTIDE_URL (--url) is not of the form http[s]://HOST[:PORT][/PATH]");
    Url::parse(text.trim()).ok().filter(is_plain).ok_or_else(wrong)
}
