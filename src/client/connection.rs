//! Sends calls, and retries them.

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

use reqwest::{Certificate, Method, RequestBuilder, Response, Url, header::AUTHORIZATION, redirect};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use super::{
    error::{Error, root_cause},
    token::Token,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than several heartbeats of an event stream.
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(60);
const SLOW_READ_TIMEOUT: Duration = Duration::from_secs(3600);
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Reported once for each outage, however many calls fail during it.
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
    retry_period: Duration,
    should_retry: fn(&Error) -> bool,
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
            retry_period: Duration::ZERO,
            should_retry: Error::is_temporary,
            observer: Arc::new(|_| ()),
            out_of_contact: Arc::default(),
        })
    }

    /// Retries a call for this long after its first temporary failure.
    pub fn retrying_for(self, retry_period: Duration) -> Self {
        Self { retry_period, ..self }
    }

    pub fn observed_by(self, observer: impl Fn(Contact<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// A client for an expensive call. It waits longer for the answer, and does not retry while the call may still run.
    pub(super) fn for_slow_work(&self) -> Result<Self, Error> {
        Ok(Self {
            http: http(&self.url, self.ca_file.as_deref(), SLOW_READ_TIMEOUT)?,
            should_retry: |error| error.is_temporary() && !error.may_still_run(),
            ..self.clone()
        })
    }

    pub(super) fn call(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/v1/{path}", self.url.as_str().trim_end_matches('/')))
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, call: impl Fn() -> RequestBuilder) -> Result<T, Error> {
        let fetch = || async { self.send(call()).await?.bytes().await.map_err(|error| self.transport_error(&error)) };
        Ok(serde_json::from_slice(&self.retry(fetch).await?)?)
    }

    pub(super) async fn send(&self, call: RequestBuilder) -> Result<Response, Error> {
        let response = call
            .header(AUTHORIZATION, self.token.header(&self.url)?)
            .send()
            .await
            .map_err(|error| self.transport_error(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.map_err(|error| self.transport_error(&error))?;
        Err(serde_json::from_slice(&body)
            .map_or_else(|_| Error::Foreign { url: self.url.to_string(), status }, Error::Problem))
    }

    fn transport_error(&self, error: &reqwest::Error) -> Error {
        let url = self.url.to_string();
        let cause = root_cause(error);
        // rustls's error arrives inside an `io::Error`, which hides it from `source`.
        if cause.starts_with("invalid peer certificate") {
            Error::Untrusted { url, cause }
        } else if error.is_connect() {
            Error::Unreachable { url, cause }
        } else {
            Error::Unanswered { url, cause }
        }
    }

    pub(super) async fn retry<T, F: Future<Output = Result<T, Error>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, Error> {
        let mut first_failure = None;
        let mut pause = FIRST_PAUSE;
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
            if !(self.should_retry)(&error)
                || first_failure.get_or_insert_with(Instant::now).elapsed() >= self.retry_period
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
    builder.build().map_err(|error| Error::Setup(root_cause(&error)))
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
