//! How pods leave a node.

mod abandoned;
mod budgets;
mod evictions;
mod hand_back;
mod jobs;
mod keep_serving;
mod replace_first;
mod room;
mod rules;
mod waits;
