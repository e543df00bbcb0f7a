//! The role that each call needs. The server enforces this table, and the OpenAPI document quotes it.

use crate::domain::{access::Role, drain::command::ROLE_TO_STEER};

pub struct Need {
    pub role: Role,
    /// The call concerns the whole server, so a token that is limited to some clusters is refused.
    pub all_clusters: bool,
}

/// `path` may be a pattern. A call that is not listed here is for admins.
pub fn need(method: &str, path: &str) -> Need {
    let segments: Vec<&str> = path.split('/').skip(2).collect();
    let (role, all_clusters) = match (method, &segments[..]) {
        (_, ["tokens" | "admin", ..]) => (Role::Admin, true),
        ("GET" | "HEAD", _) | (_, ["plans"]) => (Role::Viewer, false),
        (_, ["drains", _, "pods", _, "force"]) => (Role::Admin, false),
        (_, ["drains", ..]) => (ROLE_TO_STEER, false),
        _ => (Role::Admin, true),
    };
    Need { role, all_clusters }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use uuid::Uuid;

    use super::*;
    use crate::{api::http::path::drain_in, wire::DrainId};

    const METHOD: &str = "GET|HEAD|POST|PATCH|DELETE|[A-Z]{1,5}";
    const TAIL: &str = "(/(drains|plans|tokens|admin|pods|force|[^/]{0,4})){0,5}";

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_follows_tokens_or_admin_is_for_admins_of_all_clusters(method in METHOD, head in "tokens|admin", tail in TAIL) {
            let Need { role, all_clusters } = need(&method, &format!("/v1/{head}{tail}"));
            prop_assert_eq!((role, all_clusters), (Role::Admin, true));
        }

        #[test]
        fn a_viewer_only_reads_and_plans_and_only_an_admin_forces(method in METHOD, tail in TAIL, id in "[^/]*", uid in "[^/]*") {
            let reads = matches!(&*method, "GET" | "HEAD");
            prop_assert!(reads || tail == "/plans" || need(&method, &["/v1", &tail].concat()).role > Role::Viewer);
            let force = need(&method, &format!("/v1/drains/{id}/pods/{uid}/force"));
            prop_assert!(reads || force.role == Role::Admin);
        }

        #[test]
        fn a_path_under_a_drain_names_it_or_is_in_error(method in METHOD, id: u128, other in "[^/]{0,8}", tail in TAIL) {
            let id = DrainId(Uuid::from_u128(id));
            let path = format!("/v1/drains/{id}{tail}");
            prop_assert_eq!(drain_in(&path), Some(Ok(id)));
            prop_assert!(!need(&method, &path).all_clusters);
            let nameless = drain_in(&format!("/v1/drains/{other}{tail}"));
            prop_assert!(nameless.is_some_and(|id| id.is_err()));
        }
    }
}
