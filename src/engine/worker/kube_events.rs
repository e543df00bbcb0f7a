//! Publishes Kubernetes Events, one at a time in the background. They are optional, and never delay a drain.

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, warn};

use super::lease_guard::LeaseGuard;
use crate::{
    domain::{call::CallResult, kube_event::KubeEvent},
    engine::cluster::ClusterHandle,
};

const QUEUE_SIZE: usize = 256;

pub struct KubeEventPublisher {
    queue: mpsc::Sender<KubeEvent>,
    _task: AbortOnDropHandle<()>,
}

impl KubeEventPublisher {
    pub fn new(cluster: ClusterHandle, guard: LeaseGuard) -> Self {
        let (queue, mut kube_events) = mpsc::channel::<KubeEvent>(QUEUE_SIZE);
        let publish = async move {
            let mut has_warned = false;
            while let Some(kube_event) = kube_events.recv().await {
                if !guard.is_held() {
                    continue;
                }
                match cluster.api.publish_event(&kube_event).await {
                    CallResult::Throttled(pause) => tokio::time::sleep(pause.as_std()).await,
                    CallResult::Refused(cause) if !has_warned => {
                        has_warned = true;
                        warn!(cause, "Kubernetes Events cannot be posted on nodes");
                    }
                    _ => {}
                }
            }
        };
        Self { queue, _task: AbortOnDropHandle::new(tokio::spawn(publish.in_current_span())) }
    }

    pub fn publish(&self, kube_event: KubeEvent) {
        let _dropped_if_queue_is_full = self.queue.try_send(kube_event);
    }
}
