//! A typed client of the REST API. A call that is safe to repeat is repeated while the server is away.

mod calls;
mod error;
mod events;
pub mod local;
mod token;

use std::{
    fs,
    net::IpAddr,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use calls::DrainCommand;
pub use error::Error;
pub use reqwest::Url;
use reqwest::{Certificate, Method, RequestBuilder, Response, header::AUTHORIZATION, redirect};
use serde::de::DeserializeOwned;
pub use token::Token;
use tokio::time::{Instant, sleep};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Several heartbeats of an event stream.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const SLOW_READ_TIMEOUT: Duration = Duration::from_secs(3600);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Told once for each outage, however many calls run into it.
pub enum Contact<'a> {
    Lost(&'a Error),
    Restored,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Token,
    ca_file: Option<PathBuf>,
    patience: Duration,
    is_worth_repeating: fn(&Error) -> bool,
    observer: Arc<dyn Fn(Contact<'_>) + Send + Sync>,
    out_of_contact: Arc<AtomicBool>,
}

impl Client {
    /// Tries each call once, unless [`Self::retrying_for`] says otherwise.
    pub fn new(url: Url, token: Token, ca_file: Option<&Path>) -> Result<Self, Error> {
        Ok(Self {
            http: http(&url, ca_file, READ_TIMEOUT)?,
            url,
            token,
            ca_file: ca_file.map(Into::into),
            patience: Duration::ZERO,
            is_worth_repeating: Error::may_pass,
            observer: Arc::new(|_| ()),
            out_of_contact: Arc::default(),
        })
    }

    /// Repeats a call for this long after its first passing failure.
    pub fn retrying_for(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn observed_by(self, observer: impl Fn(Contact<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// For a call that is much work: its answer is waited for, and it is not sent again while it may still run.
    fn for_slow_work(&self) -> Result<Self, Error> {
        Ok(Self {
            http: http(&self.url, self.ca_file.as_deref(), SLOW_READ_TIMEOUT)?,
            is_worth_repeating: |error| error.may_pass() && !error.may_still_run(),
            ..self.clone()
        })
    }

    fn call(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/v1/{path}", self.url.as_str().trim_end_matches('/')))
    }

    async fn json<T: DeserializeOwned>(&self, call: impl Fn() -> RequestBuilder) -> Result<T, Error> {
        let fetch = || async { self.send(call()).await?.bytes().await.map_err(|error| self.broken(&error)) };
        Ok(serde_json::from_slice(&self.retry(fetch).await?)?)
    }

    async fn send(&self, call: RequestBuilder) -> Result<Response, Error> {
        let response = call
            .header(AUTHORIZATION, self.token.header(&self.url)?)
            .send()
            .await
            .map_err(|error| self.broken(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.map_err(|error| self.broken(&error))?;
        Err(serde_json::from_slice(&body)
            .map_or_else(|_| Error::Foreign { url: self.url.to_string(), status }, Error::Problem))
    }

    fn broken(&self, error: &reqwest::Error) -> Error {
        let (url, cause) = (self.url.to_string(), error::root_cause(error));
        // rustls's error arrives inside an `io::Error`, which hides it from `source`.
        if cause.starts_with("invalid peer certificate") {
            Error::Untrusted { url, cause }
        } else if error.is_connect() {
            Error::Unreachable { url, cause }
        } else {
            Error::Unanswered { url, cause }
        }
    }

    async fn retry<T, F: Future<Output = Result<T, Error>>>(&self, attempt: impl Fn() -> F) -> Result<T, Error> {
        let (mut first_failure, mut pause) = (None, FIRST_PAUSE);
        loop {
            let error = match attempt().await {
                Ok(value) => {
                    if self.out_of_contact.swap(false, Ordering::Relaxed) {
                        (self.observer)(Contact::Restored);
                    }
                    return Ok(value);
                }
                Err(error) => error,
            };
            if !(self.is_worth_repeating)(&error)
                || first_failure.get_or_insert_with(Instant::now).elapsed() >= self.patience
            {
                return Err(error);
            }
            if !self.out_of_contact.swap(true, Ordering::Relaxed) {
                (self.observer)(Contact::Lost(&error));
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn http(url: &Url, ca_file: Option<&Path>, read_timeout: Duration) -> Result<reqwest::Client, Error> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("ebbtide/", env!("CARGO_PKG_VERSION")))
        // A redirect would turn a POST into a GET.
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(read_timeout);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // The system's certificates take longer to load than a call takes, and some machines have none.
        builder = builder.tls_certs_only([]);
    } else if let Some(file) = ca_file {
        builder = builder.tls_certs_only(certificates(file)?);
    }
    builder.build().map_err(|error| Error::Setup(error::root_cause(&error)))
}

fn certificates(file: &Path) -> Result<Vec<Certificate>, Error> {
    let pem = fs::read(file).map_err(|error| Error::Setup(format!("cannot read {}: {error}", file.display())))?;
    let found = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| Error::Setup(format!("{} has no certificate in PEM", file.display())))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
