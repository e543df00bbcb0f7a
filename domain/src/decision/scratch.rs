//! What the planner remembers of a node between two reconciles. None of it is needed after a crash.

use jiff::Timestamp;

use crate::{
    blocker::Holdup,
    call::{CallId, CallResult, Inspection},
    decision::{attempts::Attempts, outage::Outages},
};

#[derive(Debug, Default)]
pub struct NodeScratch {
    pub attempts: Attempts,
    /// A fresh read that has returned since the last reconcile.
    pub inspection: Option<Box<Inspection>>,
    pub inspection_asked_at: Option<Timestamp>,
    /// What the last reconcile waited for. The published blockers can be up to a second older.
    pub waits: Vec<Holdup>,
    pub published_at: Option<Timestamp>,
    pub cleanup_began: Option<Timestamp>,
    pub outages: Outages,
}

impl NodeScratch {
    pub fn record_result(&mut self, call: &CallId, result: CallResult, now: Timestamp) {
        match result {
            CallResult::Inspected(inspection) => {
                self.inspection = Some(inspection);
                self.attempts.record_read(&call.subject, now);
            }
            result => self.attempts.record_result(&call.subject, call.verb, result, now),
        }
    }
}
