//! The REST API: requests, lists, streams and limits.

mod audit_feed;
mod connections;
mod health;
mod history;
mod last_worker;
mod limits;
mod lists;
mod plans;
mod reads;
mod requests;
