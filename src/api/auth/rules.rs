//! The role that each call needs. The server enforces this table, and the OpenAPI document quotes it.

use crate::wire::Role;

pub struct Need {
    pub role: Role,
    /// The call concerns the whole server, so a token for some clusters will not do.
    pub all_clusters: bool,
}

/// `path` may be a pattern. A call that is not listed here is for admins.
pub fn need(method: &str, path: &str) -> Need {
    let segments: Vec<&str> = path.split('/').skip(2).collect();
    let (role, all_clusters) = match (method, &segments[..]) {
        (_, ["tokens" | "admin", ..]) => (Role::Admin, true),
        ("GET" | "HEAD", _) | (_, ["plans"]) => (Role::Viewer, false),
        (_, ["drains", _, "pods", _, "force"]) => (Role::Admin, false),
        (_, ["drains", ..]) => (Role::Operator, false),
        _ => (Role::Admin, true),
    };
    Need { role, all_clusters }
}
