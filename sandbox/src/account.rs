//! Who a drainer is to the API server, and what the audit log says that it did.

use std::{fs, net::SocketAddr, path::PathBuf, sync::Arc};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Cluster, chart, text, wait};

pub const NAMESPACE: &str = "ebbtide";
pub const AUDITED_GROUP: &str = "system:serviceaccounts:ebbtide";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

/// A service account, whose requests are audited.
pub struct ServiceAccount {
    cluster: Arc<Cluster>,
    name: String,
    token: String,
}

impl ServiceAccount {
    /// With a ClusterRole of its own, which at first allows what the chart does. What the chart allows in one
    /// namespace it allows in all, since each test keeps its placeholders in another.
    pub fn create(cluster: &Arc<Cluster>, name: &str) -> Self {
        let (api, metadata) = (cluster.api(), json!({"name": name}));
        api.post(&accounts(), &json!({"metadata": metadata})).ok();
        api.post(&format!("{RBAC}/clusterroles"), &json!({"metadata": metadata})).ok();
        let binding = json!({
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": name}],
        });
        api.post(&format!("{RBAC}/clusterrolebindings"), &binding).ok();
        let account = Self::existing(cluster, name);
        account.set_rules(chart::rules().to_vec());
        account
    }

    /// One that somebody else has made, with whatever rights it has.
    pub fn existing(cluster: &Arc<Cluster>, name: &str) -> Self {
        let lifetime = json!({"spec": {"expirationSeconds": 30 * 24 * 3600}});
        let issued = cluster.api().post(&format!("{}/{name}/token", accounts()), &lifetime).ok();
        let token = issued["status"]["token"].as_str().expect("a token").to_owned();
        Self { cluster: cluster.clone(), name: name.to_owned(), token }
    }

    pub fn user(&self) -> String {
        format!("system:serviceaccount:{NAMESPACE}:{}", self.name)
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
        self.cluster.site().write_kubeconfig(&name, address, &self.token).expect("a kubeconfig")
    }

    /// Its token is then good for nothing.
    pub fn delete(&self) {
        self.cluster.api().delete(&format!("{}/{}", accounts(), self.name)).ok();
    }

    pub fn allow_everything(&self) {
        self.allow_writes_to(&["*"]);
    }

    /// Leaves the account free to read everything, and to change only `resources`. Returns once that is in force.
    pub fn allow_writes_to(&self, resources: &[&str]) {
        self.allow(&["*"], resources);
    }

    /// Leaves the account free to read only `readable`, and to do anything to `writable`.
    pub fn allow(&self, readable: &[&str], writable: &[&str]) {
        self.set_rules(vec![
            json!({"apiGroups": ["*"], "resources": readable, "verbs": ["get", "list", "watch"]}),
            json!({"apiGroups": ["*"], "resources": writable, "verbs": ["*"]}),
        ]);
    }

    fn set_rules(&self, mut rules: Vec<Value>) {
        // The authorizer caches roles. A rule found only in this version shows when the cache has it.
        let version = format!("/{}", Timestamp::now().as_nanosecond());
        rules.push(json!({"nonResourceURLs": [version], "verbs": ["get"]}));
        let api = self.cluster.api();
        api.patch(&format!("{RBAC}/clusterroles/{}", self.name), &json!({"rules": rules})).ok();
        let review = json!({"spec": {"user": self.user(), "nonResourceAttributes": {"path": version, "verb": "get"}}});
        wait::until("the role is in force", || {
            api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).ok()["status"]["allowed"] == true
        });
    }

    /// Has Priority and Fairness turn an eviction of this account away while another is in flight.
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
        wait::until("the limit is in force", || {
            api.get(&format!("{group}/flowschemas/{}", self.name)).ok()["status"]["conditions"][0]["status"] == "False"
        });
    }

    /// Every request of this account that the API server has finished, in that order.
    pub fn requests(&self) -> Vec<AuditEntry> {
        let log = fs::read(self.cluster.site().audit_log()).unwrap_or_default();
        let user = format!("\"username\":\"{}\"", self.user());
        let log = String::from_utf8_lossy(&log);
        // The last line may be half written.
        let entries = log
            .lines()
            .filter(|line| line.contains(&user))
            .filter_map(|line| serde_json::from_str(line).ok());
        entries.map(|entry| AuditEntry::from_audit(&entry)).collect()
    }

    /// The requests that asked for a change, granted or not. Kubernetes Events change nothing, and trail their commits.
    pub fn writes(&self) -> Vec<AuditEntry> {
        let is_write =
            |request: &AuditEntry| !matches!(&*request.verb, "get" | "list" | "watch") && request.resource != "events";
        self.requests().into_iter().filter(is_write).collect()
    }

    pub fn evictions(&self) -> Vec<AuditEntry> {
        self.requests().into_iter().filter(AuditEntry::is_eviction).collect()
    }

    /// All evictions, once there are at least `count`. A request takes effect before it is in the audit log.
    #[track_caller]
    pub fn wait_for_evictions(&self, count: usize) -> Vec<AuditEntry> {
        wait::until_some(&format!("{count} evictions are audited"), || {
            Some(self.evictions()).filter(|all| all.len() >= count)
        })
    }
}

fn accounts() -> String {
    format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts")
}

/// One entry of the audit log.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub verb: String,
    /// As RBAC spells it: `nodes`, `pods/eviction`.
    pub resource: String,
    pub name: String,
    /// The path and the query.
    pub uri: String,
    pub body: Value,
    pub status: u64,
    pub received: Timestamp,
}

impl AuditEntry {
    fn from_audit(entry: &Value) -> Self {
        let object = &entry["objectRef"];
        let resource: Vec<_> = ["resource", "subresource"].iter().filter_map(|part| object[part].as_str()).collect();
        Self {
            verb: text(&entry["verb"]),
            resource: resource.join("/"),
            name: text(&object["name"]),
            uri: text(&entry["requestURI"]),
            body: entry["requestObject"].clone(),
            status: entry["responseStatus"]["code"].as_u64().unwrap_or_default(),
            received: text(&entry["requestReceivedTimestamp"]).parse().expect("an audit entry has a time"),
        }
    }

    pub fn is_eviction(&self) -> bool {
        self.resource == "pods/eviction"
    }

    /// The UID that an eviction has as its precondition.
    pub fn pod_uid(&self) -> Option<&str> {
        self.body["deleteOptions"]["preconditions"]["uid"].as_str()
    }
}
