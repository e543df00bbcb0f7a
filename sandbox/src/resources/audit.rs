//! The entries of the API server's audit log.

use jiff::Timestamp;
use serde_json::Value;

use crate::json::text;

/// One entry of the audit log.
#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub verb: String,
    /// In RBAC's notation: `nodes`, `pods/eviction`.
    pub resource: String,
    pub name: String,
    /// The path and the query.
    pub uri: String,
    pub body: Value,
    pub status: u64,
    pub received: Timestamp,
}

impl AuditEntry {
    pub(super) fn parse(entry: &Value) -> Self {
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
