//! A receiver, as the operator configures it. Never show its secret, or its URL, which may contain a secret too.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, Url, redirect};
use serde::Deserialize;
use sha2::Sha256;

use crate::wire::{ClusterName, Duration};

const SHORTEST_KEY: usize = 24;
const TIMEOUT: Duration = Duration::seconds(10);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NoticeType {
    Started,
    Blocked,
    Done,
    Failed,
    Cancelled,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReceiverConfig {
    url: String,
    secret_file: Option<PathBuf>,
    secret_env: Option<String>,
    events: Option<Vec<NoticeType>>,
    clusters: Option<Vec<ClusterName>>,
    blocked_after: Option<Duration>,
}

impl ReceiverConfig {
    pub fn clusters(&self) -> impl Iterator<Item = &ClusterName> {
        self.clusters.iter().flatten()
    }
}

pub struct Receiver {
    pub(super) name: String,
    pub(super) url: Url,
    pub(super) client: Client,
    pub(super) blocked_after: Duration,
    key: Hmac<Sha256>,
    events: Option<Vec<NoticeType>>,
    clusters: Option<Vec<ClusterName>>,
}

impl Receiver {
    pub fn new(name: &str, config: &ReceiverConfig, folder: &Path) -> Result<Self> {
        let url = Url::parse(config.url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let secret = match (&config.secret_file, &config.secret_env) {
            (Some(file), None) => {
                std::fs::read_to_string(folder.join(file)).context("its secret_file cannot be read")?
            }
            (None, Some(variable)) => env::var(variable).ok().context("the variable in its secret_env is not set")?,
            _ => bail!("give it either secret_file or secret_env"),
        };
        let key = BASE64_STANDARD.decode(secret.trim().trim_start_matches("whsec_")).ok();
        let key = key.context("its secret is not base64, with or without whsec_ in front")?;
        ensure!(key.len() >= SHORTEST_KEY, "its secret has fewer than {SHORTEST_KEY} bytes");
        Ok(Self {
            name: name.into(),
            url: url.context("its url does not start with https:// or http://")?,
            // A redirect would send a signed notice to a host that nobody configured.
            client: Client::builder().redirect(redirect::Policy::none()).timeout(TIMEOUT.as_std()).build()?,
            blocked_after: config.blocked_after.unwrap_or(Duration::seconds(300)),
            key: Hmac::new_from_slice(&key)?,
            events: config.events.clone(),
            clusters: config.clusters.clone(),
        })
    }

    pub(super) fn wants(&self, notice_type: NoticeType, cluster: &ClusterName) -> bool {
        self.events.as_ref().is_none_or(|events| events.contains(&notice_type))
            && self.clusters.as_ref().is_none_or(|clusters| clusters.contains(cluster))
    }

    /// As Standard Webhooks specifies.
    pub(super) fn signature(&self, id: &str, timestamp: i64, body: &str) -> String {
        let signed = self.key.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body);
        format!("v1,{}", BASE64_STANDARD.encode(signed.finalize().into_bytes()))
    }
}
