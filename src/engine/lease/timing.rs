//! The periods of a lease, which depend on each other.

use std::time::Duration;

/// How long a lease or a heartbeat lasts unless it is renewed.
pub const TERM: Duration = Duration::from_secs(5);
/// The holder stops calling the cluster this long before another replica can take the lease.
pub const SAFETY_MARGIN: Duration = Duration::from_secs(1);
pub const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
pub const ACQUIRE_INTERVAL: Duration = Duration::from_millis(250);
/// A holder that cannot watch the cluster for this long offers the lease to the other replicas. This must be longer
/// than a clean-up's deadline, because that deadline starts again with each holder.
pub const LONGEST_WATCH_OUTAGE: Duration = Duration::from_secs(40);
/// How long an offered lease stays free. A replica that has its share of the leases waits 2 s before it takes another.
pub const OFFER_TIME: Duration = Duration::from_millis(2500);
