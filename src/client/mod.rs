//! A typed client of the REST API. Every call in here is safe to repeat, and is repeated while the server is away.

mod error;
mod events;
pub mod local;

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use error::Error;
pub use reqwest::Url;
use reqwest::{
    Method, RequestBuilder, Response,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
    redirect,
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};

use crate::wire::{self, DrainId, DrainRequest, DrainView, NodeView, Page, PageQuery, Plan, WaitQuery};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Several heartbeats of an event stream.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const PAGE: u32 = 1000;

/// Told once for each outage, however many calls run into it.
pub enum Contact<'a> {
    Lost(&'a Error),
    Restored,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    patience: Duration,
    observer: Arc<dyn Fn(Contact<'_>) + Send + Sync>,
    out_of_contact: Arc<AtomicBool>,
}

impl Client {
    /// Tries each call once, unless [`Self::retrying_for`] says otherwise.
    pub fn new(url: Url, token: &str) -> Result<Self, Error> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Error::Setup("the token has a character that HTTP cannot carry".into()))?;
        bearer.set_sensitive(true);
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("ebbtide/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            // A redirect would turn a POST into a GET.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        if is_loopback(&url) {
            builder = builder.no_proxy();
            if url.scheme() == "http" {
                // Otherwise a machine with no CA certificates could not even reach itself.
                builder = builder.tls_certs_only([]);
            }
        }
        let http = builder.build().map_err(|error| Error::Setup(error::root_cause(&error)))?;
        Ok(Self { http, url, patience: Duration::ZERO, observer: Arc::new(|_| ()), out_of_contact: Arc::default() })
    }

    /// Repeats a call for this long after its first passing failure.
    pub fn retrying_for(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn observed_by(self, observer: impl Fn(Contact<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// The same key gives the same drain, so an answer that was lost does no harm.
    pub async fn create(&self, request: &DrainRequest, idempotency_key: &str) -> Result<DrainView, Error> {
        self.json(|| self.call(Method::POST, "drains").header("Idempotency-Key", idempotency_key).json(request)).await
    }

    pub async fn plan(&self, request: &DrainRequest) -> Result<Plan, Error> {
        self.json(|| self.call(Method::POST, "plans").json(request)).await
    }

    pub async fn rebuild(&self) -> Result<wire::Rebuilt, Error> {
        self.json(|| self.call(Method::POST, "admin/rebuild")).await
    }

    /// With `wait`, answers when the drain has ended or that time is up.
    pub async fn drain(&self, id: DrainId, wait: Option<wire::Duration>) -> Result<DrainView, Error> {
        self.json(|| self.call(Method::GET, &format!("drains/{id}")).query(&WaitQuery { wait })).await
    }

    pub async fn nodes(&self, id: DrainId) -> Result<Vec<NodeView>, Error> {
        self.all_pages(&format!("drains/{id}/nodes")).await
    }

    async fn all_pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Error> {
        let (mut items, mut query) = (Vec::new(), PageQuery { after: None, limit: Some(PAGE) });
        loop {
            let page: Page<T> = self.json(|| self.call(Method::GET, path).query(&query)).await?;
            items.extend(page.items);
            query.after = page.next;
            if query.after.is_none() {
                return Ok(items);
            }
        }
    }

    fn call(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/v1/{path}", self.url.as_str().trim_end_matches('/')))
    }

    async fn json<T: DeserializeOwned>(&self, call: impl Fn() -> RequestBuilder) -> Result<T, Error> {
        let fetch = || async { self.send(call()).await?.bytes().await.map_err(|error| self.broken(&error)) };
        Ok(serde_json::from_slice(&self.retry(fetch).await?)?)
    }

    async fn send(&self, call: RequestBuilder) -> Result<Response, Error> {
        let response = call.send().await.map_err(|error| self.broken(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.map_err(|error| self.broken(&error))?;
        Err(serde_json::from_slice(&body)
            .map_or_else(|_| Error::Foreign { url: self.url.to_string(), status }, Error::Problem))
    }

    fn broken(&self, error: &reqwest::Error) -> Error {
        Error::Unreachable { url: self.url.to_string(), cause: error::root_cause(error) }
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
            if !error.may_pass() || first_failure.get_or_insert_with(Instant::now).elapsed() >= self.patience {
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

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
