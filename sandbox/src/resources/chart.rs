//! Installs and renders the Helm chart of this repository.

use std::{process::Command, sync::LazyLock};

use anyhow::Result;
use serde_json::Value;

use crate::{
    cluster::{AUDITED_NAMESPACE, Cluster},
    tools,
};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../chart");

/// The name of the release, and so of its service account and Deployment.
pub const RELEASE: &str = "ebbtide";

/// Installs or upgrades the release, in the namespace whose accounts are audited.
pub fn install(cluster: &Cluster, values: &Value) -> Result<()> {
    let kubeconfig = cluster.admin_kubeconfig();
    let mut helm = helm("upgrade")?;
    helm.args(["--install", "--set-json", &values.to_string()]);
    helm.env("HOME", kubeconfig.with_file_name("helm")).env("KUBECONFIG", kubeconfig);
    tools::run(&mut helm).map(drop)
}

/// The rules of all roles that the chart makes by default.
pub fn rules() -> &'static [Value] {
    static RULES: LazyLock<Result<Vec<Value>>> = LazyLock::new(|| {
        let objects: Vec<Value> = serde_saphyr::from_multiple(&tools::run(&mut helm("template")?)?)?;
        Ok(objects
            .iter()
            .filter_map(|object| object["rules"].as_array())
            .flatten()
            .cloned()
            .collect())
    });
    RULES.as_ref().unwrap_or_else(|error| panic!("the chart cannot be rendered: {error:#}"))
}

fn helm(verb: &str) -> Result<Command> {
    let mut helm = tools::command("helm")?;
    helm.args([verb, RELEASE, CHART, "--namespace", AUDITED_NAMESPACE, "--set", "image.repository=stand-in"]);
    Ok(helm)
}
