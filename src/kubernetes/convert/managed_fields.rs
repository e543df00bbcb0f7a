//! The API server's record of which fields a client has set. Only `spec.nodeName` is read.

use serde::{Deserialize, de::IgnoredAny};

#[derive(Deserialize)]
pub struct ManagedFields {
    #[serde(rename = "fieldsV1")]
    fields: Option<Fields>,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: Option<SpecFields>,
}

#[derive(Deserialize)]
struct SpecFields {
    #[serde(rename = "f:nodeName")]
    node_name: Option<IgnoredAny>,
}

impl ManagedFields {
    /// A scheduler's binding sets the field too, but leaves no record here.
    pub fn has_node_name(&self) -> bool {
        let spec = self.fields.as_ref().and_then(|fields| fields.spec.as_ref());
        spec.is_some_and(|spec| spec.node_name.is_some())
    }
}
