//! A service account for Ebbtide or kubectl: its token, its rights, and its requests in the audit log.

use std::{fs, net::SocketAddr, path::PathBuf, sync::Arc};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{AuditEntry, chart};
use crate::{
    cluster::{AUDITED_NAMESPACE, Cluster},
    wait,
};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

/// A service account, whose requests are audited.
pub struct ServiceAccount {
    cluster: Arc<Cluster>,
    name: String,
    token: String,
}

impl ServiceAccount {
    /// Creates the account with its own ClusterRole, which starts with the chart's rules. The chart's namespaced rules
    /// apply in all namespaces here, because each test has its own namespace for placeholders.
    pub fn create(cluster: &Arc<Cluster>, name: &str) -> Self {
        let (api, metadata) = (cluster.api(), json!({"name": name}));
        api.post(&accounts(), &json!({"metadata": metadata})).ok();
        api.post(&format!("{RBAC}/clusterroles"), &json!({"metadata": metadata})).ok();
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": AUDITED_NAMESPACE, "name": name}],
        });
        api.post(&format!("{RBAC}/clusterrolebindings"), &binding).ok();
        let account = Self::existing(cluster, name);
        account.set_rules(chart::rules().to_vec());
        account
    }

    /// Gets a token for an account that already exists, and leaves its rights as they are.
    pub fn existing(cluster: &Arc<Cluster>, name: &str) -> Self {
        let lifetime = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}});
        let issued = cluster.api().post(&format!("{}/{name}/token", accounts()), &lifetime).ok();
        let token = issued["status"]["token"].as_str().expect("a token").to_owned();
        Self { cluster: cluster.clone(), name: name.to_owned(), token }
    }

    pub fn user(&self) -> String {
        format!("system:serviceaccount:{AUDITED_NAMESPACE}:{}", self.name)
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_through(self.cluster.address())
    }

    /// A kubeconfig that reaches the API server through `address`.
    pub fn kubeconfig_through(&self, address: SocketAddr) -> PathBuf {
        let name = format!("{}-{}", self.name, address.port());
        self.cluster
            .environment()
            .write_kubeconfig(&name, address, &self.token)
            .expect("a kubeconfig")
    }

    /// Deletes the account, which makes its token invalid.
    pub fn delete(&self) {
        self.cluster.api().delete(&format!("{}/{}", accounts(), self.name)).ok();
    }

    pub fn allow_everything(&self) {
        self.allow_writes_to(&["*"]);
    }

    /// Allows the account to read everything, and to change only `resources`. Returns once the rules are in effect.
    pub fn allow_writes_to(&self, resources: &[&str]) {
        self.allow(&["*"], resources);
    }

    /// Allows the account to read only `readable`, and to do anything to `writable`.
    pub fn allow(&self, readable: &[&str], writable: &[&str]) {
        self.set_rules(vec![
            json!({"apiGroups": ["*"], "resources": readable, "verbs": ["get", "list", "watch"]}),
            json!({"apiGroups": ["*"], "resources": writable, "verbs": ["*"]}),
        ]);
    }

    /// Gives the account the chart's rules, without any right to `resources`.
    pub fn allow_chart_without(&self, resources: &[&str]) {
        let mut rules = chart::rules().to_vec();
        rules.retain_mut(|rule| {
            let named = rule["resources"].as_array_mut().expect("a rule of the chart has resources");
            named.retain(|name| !resources.iter().any(|resource| name == resource));
            !named.is_empty()
        });
        self.set_rules(rules);
    }

    fn set_rules(&self, mut rules: Vec<Value>) {
        // The authorizer caches roles. Add a rule that only this version of the role has, and wait until it takes
        // effect.
        let version = format!("/{}", Timestamp::now().as_nanosecond());
        rules.push(json!({"nonResourceURLs": [version], "verbs": ["get"]}));
        let api = self.cluster.api();
        api.patch(&format!("{RBAC}/clusterroles/{}", self.name), &json!({"rules": rules})).ok();
        let review = json!({"spec": {"user": self.user(), "nonResourceAttributes": {"path": version, "verb": "get"}}});
        wait::until("the role is in effect", || {
            api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).ok()["status"]["allowed"] == true
        });
    }

    /// Makes API Priority and Fairness reject an eviction by this account while another eviction is in flight.
    pub fn throttle_evictions(&self) {
        let (api, group) = (self.cluster.api(), "/apis/flowcontrol.apiserver.k8s.io/v1");
        let limits =
            json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
        let level = json!({"metadata": {"name": self.name}, "spec": {"type": "Limited", "limited": limits}});
        api.post(&format!("{group}/prioritylevelconfigurations"), &level).ok();
        let rule = json!({
            "subjects": [{"kind": "User", "user": {"name": self.user()}}],
            "resourceRules": [{"verbs": ["create"], "apiGroups": [""], "resources": ["pods/eviction"], "namespaces": ["*"]}],
        });
        let spec =
            json!({"priorityLevelConfiguration": {"name": self.name}, "matchingPrecedence": 100, "rules": [rule]});
        api.post(&format!("{group}/flowschemas"), &json!({"metadata": {"name": self.name}, "spec": spec}))
            .ok();
        wait::until("the limit is in effect", || {
            api.get(&format!("{group}/flowschemas/{}", self.name)).ok()["status"]["conditions"][0]["status"] == "False"
        });
    }

    /// Every request of this account that the API server has finished, in the order in which they finished.
    pub fn requests(&self) -> Vec<AuditEntry> {
        let log = fs::read(self.cluster.environment().audit_log()).unwrap_or_default();
        let user = format!("\"username\":\"{}\"", self.user());
        let log = String::from_utf8_lossy(&log);
        // The last line may be half written.
        let entries = log
            .lines()
            .filter(|line| line.contains(&user))
            .filter_map(|line| serde_json::from_str(line).ok());
        entries.map(|entry| AuditEntry::parse(&entry)).collect()
    }

    /// The requests that asked for a change, whether or not they succeeded. Kubernetes Events are left out: they change
    /// nothing, and Ebbtide sends them some time after the commit. So are access reviews, which only ask.
    pub fn writes(&self) -> Vec<AuditEntry> {
        let is_write = |request: &AuditEntry| {
            !matches!(&*request.verb, "get" | "list" | "watch")
                && !matches!(&*request.resource, "events" | "selfsubjectaccessreviews")
        };
        self.requests().into_iter().filter(is_write).collect()
    }

    pub fn evictions(&self) -> Vec<AuditEntry> {
        self.requests().into_iter().filter(AuditEntry::is_eviction).collect()
    }

    /// Waits until the audit log has at least `count` evictions, and returns all of them. A request takes effect before
    /// it appears in the log.
    #[track_caller]
    pub fn wait_for_evictions(&self, count: usize) -> Vec<AuditEntry> {
        wait::until_some(&format!("{count} evictions are audited"), || {
            Some(self.evictions()).filter(|all| all.len() >= count)
        })
    }
}

fn accounts() -> String {
    format!("/api/v1/namespaces/{AUDITED_NAMESPACE}/serviceaccounts")
}
