//! Which server to call, and with which token.

use std::{
    env, io,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::{
    cli::{
        exit::{Exit, Failure},
        terminal::Screen,
    },
    client::{Client, Contact, Token, Url, local},
};

/// Long enough for a server that is just starting, and short enough to report a mistyped address soon.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

// The token has no flag, since every user of a machine can read a command line.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct Connection {
    /// The server, whose token is in EBBTIDE_TOKEN [default: the local server]
    #[arg(long, env = "EBBTIDE_URL", hide_env_values = true)]
    url: Option<String>,

    /// A file that holds the token, and is read again for each call; it overrides EBBTIDE_TOKEN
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
            Some(url) => parse_url(url)?,
            None if token.is_some() => self
                .local(local::url)?
                .map_or_else(|| parse_url(&format!("http://{}", local::DEFAULT_ADDRESS)), Ok)?,
            None => self.wait_for_local_url(screen).await?,
        };
        let token = token.map_or_else(|| self.local_token_for(&url), Ok)?;
        let screen = screen.clone();
        Ok(Client::new(url, token, self.ca_file.as_deref())?
            .retrying_for(FIRST_CONTACT)
            .observed_by(move |contact| match contact {
                Contact::Lost(error) => screen.note(&format!("{error}; trying again")),
                Contact::Restored => screen.note("the server answers"),
            }))
    }

    async fn wait_for_local_url(&self, screen: &Screen) -> Result<Url, Failure> {
        if self.local(local::url)?.is_none() {
            screen.note("EBBTIDE_URL is not set; waiting for a local server");
        }
        let began = Instant::now();
        while began.elapsed() < FIRST_CONTACT {
            if let Some(url) = self.local(local::url)? {
                return Ok(url);
            }
            sleep(Duration::from_millis(100)).await;
        }
        let advice = "Start one with `ebbtide serve`, or set EBBTIDE_URL and EBBTIDE_TOKEN.";
        Err(Failure::new(Exit::CouldNotAsk, "no local server is running").and(advice))
    }

    /// The local server's token goes to that server's address, and nowhere else.
    fn local_token_for(&self, url: &Url) -> Result<Token, Failure> {
        let token = |folder: &Path| -> io::Result<_> {
            Ok(local::token(folder)?.map(|secret| Token::Local { folder: folder.into(), secret }))
        };
        let token = if self.local(local::url)?.as_ref() == Some(url) { self.local(token)? } else { None };
        token.ok_or_else(|| Failure::new(Exit::Usage, format!("set EBBTIDE_TOKEN to a token of {url}")))
    }

    fn local<T>(&self, read: impl Fn(&Path) -> io::Result<Option<T>>) -> Result<Option<T>, Failure> {
        let Some(folder) = self.state_dir.clone().or_else(local::default_folder) else { return Ok(None) };
        read(&folder).map_err(|error| Failure::new(Exit::CouldNotAsk, error))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_address_reads_back_and_never_holds_a_password(
            text in " ?(https?|ftp)://(u:secret@)?[a-z.]{0,5}(:[0-9]{0,6})?[/?#a\r]{0,3}|.{0,20}",
        ) {
            let parsed = parse_url(&text);
            let said = format!("{parsed:?}");
            prop_assert!(!said.contains("secret"));
            if let Ok(url) = parsed {
                prop_assert!(url.scheme().starts_with("http") && !url.as_str().contains(['?', '#']));
                prop_assert_eq!(parse_url(url.as_str()).ok(), Some(url));
            }
        }
    }
}
