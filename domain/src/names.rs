//! Identifiers. They are cheap to clone.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use utoipa::ToSchema;
use uuid::Uuid;

macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[schema(value_type = String)]
        pub struct $name(SmolStr);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

text_type!(
    /// The name of a Kubernetes object or namespace, or a label's key or value.
    Name
);
text_type!(
    /// A Kubernetes object's UID. A new object with the same name has a different UID.
    Uid
);
text_type!(
    /// A node's name.
    NodeName
);
text_type!(
    /// A cluster's name in the server's settings.
    ClusterName
);
text_type!(
    /// Who did something: a token's holder, or `ebbtide` itself.
    Actor
);

/// An object's `resourceVersion`. It is only ever compared for equality.
pub type Version = Name;

impl Actor {
    pub fn ebbtide() -> Self {
        "ebbtide".into()
    }
}

/// A drain's id. Ids sort by the time of the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct DrainId(pub Uuid);

impl fmt::Display for DrainId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for DrainId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().map(Self)
    }
}

/// Tells the marks of two installations on one cluster apart. An installation is a database with its replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstallationId(pub Uuid);

impl InstallationId {
    /// Whether a mark with this `signature` is another installation's. The marks of release 0.1.0 have none.
    pub fn is_foreign(self, signature: Option<Self>) -> bool {
        signature.is_some_and(|other| other != self)
    }
}

/// Identifies one pod. The UID tells it apart from a later pod with the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct PodRef {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
}

impl fmt::Display for PodRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The first few of `items`, and a count of the rest.
pub fn some_of<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
