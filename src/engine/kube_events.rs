//! Posts bulletins to the cluster, one at a time and on the side. They are a courtesy, and never hold up a drain.

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, warn};

use super::{Site, lease::Tenure};
use crate::domain::{call::CallResult, kube_event::KubeEvent};

const BACKLOG: usize = 256;

pub struct KubeEventPublisher {
    queue: mpsc::Sender<KubeEvent>,
    _poster: AbortOnDropHandle<()>,
}

impl KubeEventPublisher {
    pub fn new(site: Site, tenure: Tenure) -> Self {
        let (queue, mut kube_events) = mpsc::channel::<KubeEvent>(BACKLOG);
        let post = async move {
            let mut complained = false;
            while let Some(kube_event) = kube_events.recv().await {
                if !tenure.holds() {
                    continue;
                }
                match site.cluster.publish_event(&kube_event).await {
                    CallResult::Throttled(pause) => tokio::time::sleep(pause.as_std()).await,
                    CallResult::Refused(cause) if !std::mem::replace(&mut complained, true) => {
                        warn!(cause, "Kubernetes Events cannot be posted on nodes");
                    }
                    _ => {}
                }
            }
        };
        Self { queue, _poster: AbortOnDropHandle::new(tokio::spawn(post.in_current_span())) }
    }

    pub fn post(&self, kube_event: KubeEvent) {
        let _dropped_if_behind = self.queue.try_send(kube_event);
    }
}
