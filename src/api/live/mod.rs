//! Answers that stay open until there is news.

pub mod long_poll;
pub mod stream;
