use k8s_openapi::api::{core::v1 as core, storage::v1 as storage};

use super::{Trim, name, namespace, node_affinity, uid};
use crate::domain::cluster::{Attachment, Object, Volume, VolumeClaim};

impl Trim for core::PersistentVolumeClaim {
    fn trim(self) -> Object {
        let (meta, spec) = (&self.metadata, self.spec.unwrap_or_default());
        Object::Claim(Box::new(VolumeClaim {
            namespace: namespace(meta),
            name: name(meta),
            uid: uid(meta),
            exclusive: !spec.access_modes.iter().flatten().any(|mode| mode.ends_with("Many")),
            volume: spec.volume_name.map(Into::into),
        }))
    }
}

impl Trim for core::PersistentVolume {
    fn trim(self) -> Object {
        let (meta, spec) = (&self.metadata, self.spec.unwrap_or_default());
        Object::Volume(Box::new(Volume {
            name: name(meta),
            uid: uid(meta),
            host_path: spec.host_path.is_some() || spec.local.is_some(),
            affinity: node_affinity(spec.node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref())),
        }))
    }
}

impl Trim for storage::VolumeAttachment {
    fn trim(self) -> Object {
        let volume = self.spec.source.persistent_volume_name.unwrap_or_default().into();
        Object::Attachment(Box::new(Attachment { uid: uid(&self.metadata), node: self.spec.node_name.into(), volume }))
    }
}
