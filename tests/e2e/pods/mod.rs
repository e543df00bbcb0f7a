//! How pods leave a node.

mod budgets;
mod evictions;
mod hand_back;
mod keep_serving;
mod replace_first;
mod rules;
