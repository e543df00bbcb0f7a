//! Tokens from OpenID Connect issuers, so that a pipeline or a service account needs no stored secret.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, Validation, dangerous::insecure_decode, jwk::Jwk};
use reqwest::{Certificate, Client, Url};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{Mutex, RwLock};
use tracing::warn;
use wildmatch::WildMatch;

use crate::{
    api::http::problem::{ApiError, unauthorized},
    domain::access::Identity,
    wire::{ClusterName, ProblemCode, Role},
};

const KEY_LIFETIME: Duration = Duration::from_secs(600);
/// An unknown key may be new, so it causes a fetch. This pause keeps bad tokens from flooding the issuer.
const REFETCH_PAUSE: Duration = Duration::from_secs(5);
/// How far the clocks may differ.
const LEEWAY_SECONDS: u32 = 30;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssuerConfig {
    issuer: String,
    audience: String,
    /// Where the keys are, if not where the issuer's discovery document says.
    jwks_url: Option<String>,
    ca_file: Option<PathBuf>,
    /// A bearer token to fetch the keys with, as a Kubernetes API server asks for.
    token_file: Option<PathBuf>,
    actor_claim: Option<String>,
    /// The first rule that matches decides.
    rules: Vec<Rule>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    /// Patterns with `*` and `?`, by claim. A name that starts with `/` is a JSON pointer.
    claims: BTreeMap<String, String>,
    role: Role,
    clusters: Option<Vec<ClusterName>>,
}

pub struct Issuer {
    name: String,
    config: IssuerConfig,
    client: Client,
    keys: RwLock<Vec<Jwk>>,
    /// Held during a fetch.
    asked_at: Mutex<Option<Instant>>,
}

impl IssuerConfig {
    /// Where the search for the keys begins.
    fn first_url(&self) -> &str {
        self.jwks_url.as_ref().unwrap_or(&self.issuer)
    }

    /// `token_file` is sent only to the server in the settings, never to one that a discovery document names.
    fn names_host_of(&self, url: &Url) -> bool {
        trusted(self.first_url()).is_ok_and(|configured| configured.origin() == url.origin())
    }

    pub fn clusters(&self) -> impl Iterator<Item = &ClusterName> {
        self.rules.iter().flat_map(|rule| rule.clusters.iter().flatten())
    }
}

impl Issuer {
    pub fn new(name: &str, config: &IssuerConfig, folder: &Path) -> anyhow::Result<Self> {
        ensure!(
            !name.is_empty() && name != "token" && !name.contains(':'),
            "its name must not be `token`, or have a colon"
        );
        ensure!(!config.audience.trim().is_empty(), "its audience is blank");
        // GitHub, for example, signs tokens for everybody's repositories.
        let is_selective = |rule: &Rule| {
            rule.claims
                .values()
                .any(|pattern| pattern.contains(|letter| letter != '*' && letter != '?'))
        };
        ensure!(config.rules.iter().all(is_selective), "each rule needs a claim that not every token has");
        trusted(config.first_url())?;
        let mut client = Client::builder()
            .timeout(Duration::from_secs(5))
            .redirect(reqwest::redirect::Policy::none());
        if let Some(file) = &config.ca_file {
            let pem = std::fs::read(folder.join(file)).context("its ca_file cannot be read")?;
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem).context("its ca_file is not PEM")?);
        }
        let config =
            IssuerConfig { token_file: config.token_file.as_ref().map(|file| folder.join(file)), ..config.clone() };
        Ok(Self {
            name: name.into(),
            config,
            client: client.build()?,
            keys: RwLock::default(),
            asked_at: Mutex::default(),
        })
    }

    async fn get(&self, url: &str) -> anyhow::Result<Value> {
        let url = trusted(url)?;
        let mut request = self.client.get(url.clone());
        if let Some(file) = &self.config.token_file
            && self.config.names_host_of(&url)
        {
            // Read each time, since the kubelet rotates it.
            request = request
                .bearer_auth(tokio::fs::read_to_string(file).await.context("its token_file cannot be read")?.trim());
        }
        Ok(request.send().await?.error_for_status()?.json().await?)
    }

    async fn fetch_keys(&self) -> anyhow::Result<Vec<Jwk>> {
        let url = match &self.config.jwks_url {
            Some(url) => url.clone(),
            None => {
                let url = format!("{}/.well-known/openid-configuration", self.config.issuer.trim_end_matches('/'));
                self.get(&url).await?["jwks_uri"]
                    .as_str()
                    .context("its discovery document has no jwks_uri")?
                    .into()
            }
        };
        let mut set = self.get(&url).await;
        if self.config.token_file.is_some() && !self.config.names_host_of(&trusted(&url)?) {
            set = set.context("its token_file is sent to another host only if jwks_url names it");
        }
        let set = set?;
        let keys = set["keys"].as_array().context("its key set has no keys")?;
        Ok(keys.iter().filter_map(|key| Jwk::deserialize(key).ok()).collect())
    }

    async fn key(&self, id: Option<&str>) -> Result<DecodingKey, ApiError> {
        let find = |keys: &[Jwk]| keys.iter().find(|key| key.common.key_id.as_deref() == id).map(DecodingKey::from_jwk);
        let is_known = find(&self.keys.read().await).is_some();
        // A token with a known key does not wait for a fetch that another token started.
        let (turn, refetch_after) = match is_known {
            true => (self.asked_at.try_lock().ok(), KEY_LIFETIME),
            false => (Some(self.asked_at.lock().await), REFETCH_PAUSE),
        };
        if let Some(mut asked_at) = turn.filter(|asked_at| asked_at.is_none_or(|time| time.elapsed() > refetch_after)) {
            match self.fetch_keys().await {
                Ok(keys) => *self.keys.write().await = keys,
                Err(error) => warn!(issuer = self.name, "its keys cannot be fetched: {error:#}"),
            }
            *asked_at = Some(Instant::now());
        }
        let keys = self.keys.read().await;
        if keys.is_empty() {
            return Err(ApiError::new(
                ProblemCode::IssuerUnreachable,
                format!("the keys of {} cannot be fetched", self.name),
            ));
        }
        find(&keys)
            .and_then(Result::ok)
            .ok_or_else(|| unauthorized("the token's key is not one of its issuer's"))
    }

    fn identity(&self, claims: &Value) -> Result<Identity, ApiError> {
        let subject = claim(claims, self.config.actor_claim.as_deref().unwrap_or("sub")).next();
        let subject = subject
            .filter(|subject| !subject.contains(char::is_control))
            .ok_or_else(|| unauthorized("the token names nobody"))?;
        let fits = |(name, pattern): (&String, &String)| {
            claim(claims, name).any(|value| WildMatch::new(pattern).matches(&value))
        };
        let no_rule =
            || ApiError::new(ProblemCode::Forbidden, format!("no rule of the issuer {} fits {subject}", self.name));
        let rule = self.config.rules.iter().find(|rule| rule.claims.iter().all(fits)).ok_or_else(no_rule)?;
        Ok(Identity {
            actor: format!("{}:{subject}", self.name).into(),
            role: rule.role.into(),
            clusters: rule.clusters.clone(),
        })
    }
}

/// Keys that came over plain HTTP from another host could be anybody's.
fn trusted(url: &str) -> anyhow::Result<Url> {
    let url = Url::parse(url.trim()).with_context(|| format!("{url} is not a URL"))?;
    let is_local = matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
    ensure!(url.scheme() == "https" || is_local, "{url} does not start with https://");
    Ok(url)
}

/// A claim's values as text: one, or several if it is a list.
fn claim<'a>(claims: &'a Value, name: &str) -> impl Iterator<Item = String> + use<'a> {
    let value = if name.starts_with('/') { claims.pointer(name) } else { claims.get(name) };
    let values = value.map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.into_iter().flatten().filter_map(|value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    })
}

/// The token's identity, and when the token expires.
pub async fn verify(issuers: &[Issuer], token: &str) -> Result<(Identity, Timestamp), ApiError> {
    // The unverified claims are used only to choose a configured issuer and one of its keys.
    let unchecked = insecure_decode::<Value>(token).map_err(|_| unauthorized("the token is not known"))?;
    let issuer = issuers
        .iter()
        .filter(|issuer| unchecked.claims["iss"] == issuer.config.issuer.trim())
        // One issuer may be configured once for each audience.
        .min_by_key(|issuer| {
            !claim(&unchecked.claims, "aud").any(|audience| audience == issuer.config.audience.trim())
        });
    let issuer = issuer.ok_or_else(|| unauthorized("the token's issuer is not configured"))?;
    if matches!(unchecked.header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
        return Err(unauthorized("the token is not signed with a public-key algorithm"));
    }
    let key = issuer.key(unchecked.header.kid.as_deref()).await?;
    let mut validation = Validation::new(unchecked.header.alg);
    validation.set_required_spec_claims(&["exp", "iss", "aud"]);
    validation.set_issuer(&[issuer.config.issuer.trim()]);
    validation.set_audience(&[issuer.config.audience.trim()]);
    validation.validate_nbf = true;
    validation.leeway = LEEWAY_SECONDS.into();
    let checked = jsonwebtoken::decode::<Value>(token, &key, &validation);
    let claims = checked.map_err(|error| unauthorized(format!("the token is not valid: {error}")))?.claims;
    Ok((issuer.identity(&claims)?, expiry(&claims)))
}

/// When the token stops being accepted. `exp` may have a fraction.
fn expiry(claims: &Value) -> Timestamp {
    let seconds = claims["exp"].as_f64().unwrap_or_default().round() + f64::from(LEEWAY_SECONDS);
    Timestamp::from_second(seconds as i64).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_token_file_is_for_the_host_of_the_issuer_or_else_of_jwks_url() {
        let urls = ["https://a.invalid:443/keys", "https://a.invalid:6443/keys", "https://b.invalid/keys"];
        for (jwks_url, sent) in [(None, [true, false, false]), (Some(urls[2]), [false, false, true])] {
            let settings = json!({"issuer": "https://a.invalid", "audience": "a", "jwks_url": jwks_url, "rules": []});
            let config = IssuerConfig::deserialize(settings).unwrap();
            assert_eq!(urls.map(|url| config.names_host_of(&url.parse().unwrap())), sent);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_claim_is_found_by_name_or_pointer_and_a_list_gives_its_plain_items(name in "[^/].{0,8}", text in ".*", number: i64) {
            let values = |claims: Value, name: &str| claim(&claims, name).collect::<Vec<_>>();
            let pointer = format!("/outer/{}", name.replace('~', "~0").replace('/', "~1"));
            prop_assert_eq!(values(json!({&name: text}), &name), [&*text]);
            let list = json!({"outer": {&name: [text, number, true, null, [text], {"a": text}]}});
            prop_assert_eq!(values(list, &pointer), [text.clone(), number.to_string(), "true".into()]);
            prop_assert_eq!(values(json!({&name: {"a": text}}), &name), [""; 0]);
            prop_assert_eq!(values(json!({}), &pointer), [""; 0]);
        }

        #[test]
        fn a_token_expires_when_its_leeway_is_up_even_if_its_time_has_a_fraction(seconds: u32, fraction in 0.0..0.49) {
            for exp in [json!(seconds), json!(f64::from(seconds) + fraction)] {
                prop_assert_eq!(expiry(&json!({"exp": exp})).as_second(), i64::from(seconds) + 30);
            }
        }
    }
}
