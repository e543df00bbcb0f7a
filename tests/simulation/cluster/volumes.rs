//! Claims, their volumes, and the attachment of those to nodes.

use std::collections::BTreeMap;

use ebbtide::domain::{
    names::{Name, NodeName, Uid},
    snapshot::{Attachment, Kind, NodeAffinity, Object, Pod, Volume, VolumeClaim},
};

use super::{Cluster, NAMESPACE};

impl Cluster {
    /// Returns the name of the pod's claim, which it creates on first use.
    pub(super) fn provision(&mut self, pod: &str, affinity: NodeAffinity) -> Name {
        let (claim, volume) = (format!("claim-{pod}"), format!("volume-{pod}"));
        let (name, bound) = (Name::from(claim.as_str()), Name::from(volume.as_str()));
        if !self.volumes.contains_key(&name) {
            self.put_volume(
                name.clone(),
                Volume { name: bound.clone(), uid: volume.into(), host_path: false, affinity },
            );
            let (namespace, uid) = (NAMESPACE.into(), claim.into());
            let claim = VolumeClaim { namespace, name: name.clone(), uid, volume: Some(bound), exclusive: true };
            self.put_object(Kind::Claim, Object::Claim(Box::new(claim)));
        }
        name
    }

    pub fn put_volume(&mut self, claim: Name, volume: Volume) {
        self.put_if_changed(Kind::Volume, Object::Volume(Box::new(volume.clone())));
        self.volumes.insert(claim, volume);
    }

    pub(super) fn volumes_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Volume> {
        pod.claims.iter().map(|claim| &self.volumes[claim])
    }

    pub fn attached_to<'a>(&'a self, node: &'a NodeName) -> impl Iterator<Item = &'a Name> {
        self.list(Kind::Attachment).filter_map(move |object| match object {
            Object::Attachment(attachment) if attachment.node == *node => Some(&attachment.volume),
            _ => None,
        })
    }

    pub(super) fn attach_volumes(&mut self) {
        let mut wanted: BTreeMap<Uid, Attachment> = self
            .pods
            .values()
            .filter_map(|pod| {
                let (volume, node) = (self.volumes_of(pod).next()?.name.clone(), pod.node.clone()?);
                let uid = Uid::from(format!("attachment-{}", pod.id.uid));
                Some((uid.clone(), Attachment { uid, node, volume }))
            })
            .collect();
        let attached = self.list(Kind::Attachment).map(Object::uid);
        let unused: Vec<Uid> = attached.filter(|uid| wanted.remove(*uid).is_none()).cloned().collect();
        for uid in &unused {
            self.remove_object(Kind::Attachment, uid);
        }
        for attachment in wanted.into_values() {
            self.put_object(Kind::Attachment, Object::Attachment(Box::new(attachment)));
        }
    }
}
