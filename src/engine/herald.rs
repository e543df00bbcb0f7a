//! Posts bulletins to the cluster, one at a time and on the side. They are a courtesy, and never hold up a drain.

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, warn};

use super::{Site, lease::Tenure};
use crate::domain::{bulletin::Bulletin, call::Answer};

const BACKLOG: usize = 256;

pub struct Herald {
    queue: mpsc::Sender<Bulletin>,
    _poster: AbortOnDropHandle<()>,
}

impl Herald {
    pub fn new(site: Site, tenure: Tenure) -> Self {
        let (queue, mut bulletins) = mpsc::channel::<Bulletin>(BACKLOG);
        let post = async move {
            let mut complained = false;
            while let Some(bulletin) = bulletins.recv().await {
                if !tenure.holds() {
                    continue;
                }
                match site.cluster.announce(&bulletin).await {
                    Answer::Throttled(pause) => tokio::time::sleep(pause.as_std()).await,
                    Answer::Refused(cause) if !std::mem::replace(&mut complained, true) => {
                        warn!(cause, "Kubernetes Events cannot be posted on nodes");
                    }
                    _ => {}
                }
            }
        };
        Self { queue, _poster: AbortOnDropHandle::new(tokio::spawn(post.in_current_span())) }
    }

    pub fn post(&self, bulletin: Bulletin) {
        let _dropped_if_behind = self.queue.try_send(bulletin);
    }
}
