//! The settings file, for what does not fit in a variable.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::settings::Settings;
use crate::{
    api::{Issuer, IssuerConfig},
    domain::names::ClusterName,
    engine::ports::Cluster,
    kubernetes::{Access, Kubernetes},
    webhooks::{Receiver, ReceiverConfig},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// If this is empty, the server uses one cluster, from the default kubeconfig.
    clusters: Option<BTreeMap<ClusterName, Option<ClusterConfig>>>,
    oidc: BTreeMap<String, IssuerConfig>,
    webhooks: BTreeMap<String, ReceiverConfig>,
    /// Paths in the file are relative to this folder.
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ClusterConfig {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
}

impl Config {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let about = || format!("the settings file {} (EBBTIDE_CONFIG) cannot be used", path.display());
        let text = std::fs::read_to_string(path).with_context(about)?;
        // Without the snippet, which could show a secret from a line nearby.
        let parsed = serde_saphyr::from_str::<Option<Self>>(&text)
            .map_err(|error| anyhow::anyhow!("{}", error.without_snippet()));
        Ok(Self { folder: path.parent().unwrap_or(path).into(), ..parsed.with_context(about)?.unwrap_or_default() })
    }

    pub fn issuers(&self) -> Result<Vec<Issuer>> {
        let issuer = |(name, config): (&String, _)| {
            Issuer::new(name, config, &self.folder).with_context(|| format!("OIDC issuer {name}"))
        };
        self.oidc.iter().map(issuer).collect()
    }

    pub fn receivers(&self) -> Result<Vec<Receiver>> {
        let receiver = |(name, config): (&String, _)| {
            Receiver::new(name, config, &self.folder).with_context(|| format!("webhook {name}"))
        };
        self.webhooks.iter().map(receiver).collect()
    }

    pub async fn connect(&self, settings: &Settings) -> Result<BTreeMap<ClusterName, Arc<dyn Cluster>>> {
        let only = BTreeMap::from([(settings.cluster_name.trim().into(), None)]);
        let mut clusters = BTreeMap::new();
        for (name, config) in self.clusters.as_ref().filter(|named| !named.is_empty()).unwrap_or(&only) {
            ensure!(!name.trim().is_empty() && !name.contains(char::is_control), "{name:?} cannot name a cluster");
            let ClusterConfig { kubeconfig, context } = config.clone().unwrap_or_default();
            let access = Access { kubeconfig: kubeconfig.map(|path| self.locate(&path)), context };
            let cluster = Kubernetes::connect(&access, settings.placeholders()).await;
            clusters.insert(
                name.clone(),
                Arc::new(cluster.with_context(|| format!("cluster {name}"))?) as Arc<dyn Cluster>,
            );
        }
        // A misspelt name would silently lose webhook messages, or lock a pipeline out.
        let named_by_issuers = self.oidc.values().flat_map(IssuerConfig::clusters);
        for name in named_by_issuers.chain(self.webhooks.values().flat_map(ReceiverConfig::clusters)) {
            ensure!(clusters.contains_key(name), "an OIDC rule or a webhook names the unknown cluster {name}");
        }
        Ok(clusters)
    }

    /// Expands `~`, because no shell has done that for a path in the file.
    fn locate(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        }
    }
}
