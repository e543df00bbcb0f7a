//! Reads requests and writes responses, in the same way for every call.

pub mod extract;
pub mod paging;
pub mod path;
pub mod problem;
