//! Claims, volumes, and their attachments to nodes.

use k8s_openapi::api::core::v1 as core;
use serde::{Deserialize, de::IgnoredAny};

use super::{resource::Resource, scheduling::node_affinity};
use crate::domain::{
    names::{Name, NodeName},
    snapshot::{Attachment, Volume, VolumeClaim},
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimSpec {
    access_modes: Option<Vec<Name>>,
    volume_name: Option<Name>,
}

pub fn claim(Resource { metadata: meta, spec, .. }: Resource<ClaimSpec>) -> VolumeClaim {
    VolumeClaim {
        namespace: meta.namespace,
        name: meta.name,
        uid: meta.uid,
        exclusive: !spec.access_modes.iter().flatten().any(|mode| mode.ends_with("Many")),
        volume: spec.volume_name,
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeSpec {
    host_path: Option<IgnoredAny>,
    local: Option<IgnoredAny>,
    node_affinity: Option<core::VolumeNodeAffinity>,
}

pub fn volume(Resource { metadata: meta, spec, .. }: Resource<VolumeSpec>) -> Volume {
    Volume {
        name: meta.name,
        uid: meta.uid,
        host_path: spec.host_path.is_some() || spec.local.is_some(),
        affinity: node_affinity(spec.node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref())),
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttachmentSpec {
    node_name: NodeName,
    source: Source,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    persistent_volume_name: Name,
}

pub fn attachment(Resource { metadata: meta, spec, .. }: Resource<AttachmentSpec>) -> Attachment {
    Attachment { uid: meta.uid, node: spec.node_name, volume: spec.source.persistent_volume_name }
}
