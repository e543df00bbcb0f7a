//! A small JSON client, for the Kubernetes API and for Ebbtide's.

use std::sync::{
    Arc,
    mpsc::{Receiver, RecvTimeoutError, channel},
};

use anyhow::Result;
use reqwest::{
    Certificate, Method, RequestBuilder, Response,
    header::{CONTENT_TYPE, HeaderMap},
};
use rustls::crypto::CryptoProvider;
use serde_json::Value;

use crate::{
    background::{Task, block_on},
    wait::TIMEOUT,
};

/// Returns the program's crypto provider. Installs one if there is none, because reqwest needs it.
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, which loopback does not need")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default().expect("a provider was just installed").clone()
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    token: Option<String>,
}

impl Client {
    /// Trusts the certificates in `trusted_pem`, and no others.
    pub fn new(url: String, trusted_pem: &[u8]) -> Result<Self> {
        crypto_provider();
        let trusted = Certificate::from_pem_bundle(trusted_pem)?;
        // Drop idle connections early. Ebbtide closes them after 75 s, and a request sent at that moment would be lost.
        let http = reqwest::Client::builder()
            .pool_idle_timeout(std::time::Duration::from_secs(2))
            .no_proxy()
            .tls_certs_only(trusted)
            .build()?;
        Ok(Self { http, url, token: None })
    }

    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self { token: token.map(str::to_owned), ..self.clone() }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn call(&self, method: Method, path: &str) -> Call {
        let request = self.http.request(method, format!("{}{path}", self.url));
        Call(match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    pub fn get(&self, path: &str) -> Call {
        self.call(Method::GET, path)
    }

    pub fn post(&self, path: &str, body: &Value) -> Call {
        self.call(Method::POST, path).json(body)
    }

    /// A JSON merge patch.
    pub fn patch(&self, path: &str, body: &Value) -> Call {
        self.call(Method::PATCH, path).body("application/merge-patch+json", body.to_string())
    }

    pub fn delete(&self, path: &str) -> Call {
        self.call(Method::DELETE, path)
    }

    /// Every item of one of Ebbtide's lists, read in pages of `limit`.
    #[track_caller]
    pub fn list(&self, path: &str, limit: usize) -> Vec<Value> {
        let first_page = || self.get(path).query("limit", &limit.to_string());
        let (mut items, mut call) = (Vec::new(), first_page());
        loop {
            let page = call.ok();
            let found = page["items"].as_array().expect("a list has items");
            assert!(found.len() <= limit, "a page of {} items is over the limit of {limit}", found.len());
            items.extend_from_slice(found);
            call = match &page["next"] {
                Value::Null => return items,
                _ if found.is_empty() => panic!("an empty page has a next page: {page}"),
                Value::String(cursor) => first_page().query("after", cursor),
                cursor => first_page().query("after", &cursor.to_string()),
            };
        }
    }
}

#[must_use]
pub struct Call(RequestBuilder);

impl Call {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    pub fn query(self, name: &str, value: &str) -> Self {
        Self(self.0.query(&[(name, value)]))
    }

    pub fn json(self, body: &Value) -> Self {
        Self(self.0.json(body))
    }

    pub fn body(self, content_type: &str, body: impl Into<String>) -> Self {
        Self(self.0.header(CONTENT_TYPE, content_type).body(body.into()))
    }

    pub(crate) async fn fetch(self) -> Result<Reply> {
        let response = self.0.timeout(TIMEOUT).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let bytes = response.bytes().await?;
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Ok(Reply { status, headers, body })
    }

    pub fn try_send(self) -> Result<Reply> {
        block_on(self.fetch())
    }

    /// The reply, whatever its status.
    #[track_caller]
    pub fn send(self) -> Reply {
        self.try_send().expect("the server answers")
    }

    /// Asserts that the reply is a success, and returns its body.
    #[track_caller]
    pub fn ok(self) -> Value {
        let reply = self.send();
        assert!(reply.is_success(), "the server answered {}: {}", reply.status, reply.body);
        reply.body
    }

    pub fn succeeds(self) -> bool {
        self.try_send().is_ok_and(|reply| reply.is_success())
    }

    pub(crate) async fn open(self) -> Result<LineReader> {
        Ok(LineReader { response: self.0.send().await?.error_for_status()?, unread: Vec::new() })
    }

    /// The lines of a streaming reply.
    #[track_caller]
    pub fn lines(self) -> Lines {
        let mut reader = block_on(self.open()).expect("the stream opens");
        let (sender, lines) = channel();
        let reading = Task::spawn(async move {
            while let Some(line) = reader.next().await {
                let _ = sender.send(line);
            }
        });
        Lines { lines, _reading: reading }
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    /// A body that is not JSON is stored as a JSON string.
    pub body: Value,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub(crate) struct LineReader {
    response: Response,
    unread: Vec<u8>,
}

impl LineReader {
    /// `None` when the stream ends or breaks.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line = String::from_utf8_lossy(&self.unread[..end]).trim_end().to_owned();
                self.unread.drain(..=end);
                return Some(line);
            }
            self.unread.extend(self.response.chunk().await.ok()??);
        }
    }
}

pub struct Lines {
    lines: Receiver<String>,
    _reading: Task,
}

impl Iterator for Lines {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        match self.lines.recv_timeout(TIMEOUT) {
            Ok(line) => Some(line),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("the stream sent no further line, and did not end"),
        }
    }
}
