//! Types that accept what a later release sends, and write it out again unchanged.

use std::{fmt, ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::domain::names::Name;

/// A code that a later release may have added.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Open<T> {
    Known(T),
    Unknown(Name),
}

impl<T: Copy> Open<T> {
    pub fn known(&self) -> Option<T> {
        match self {
            Self::Known(code) => Some(*code),
            Self::Unknown(_) => None,
        }
    }

    /// The domain's form of the code, if the code is known.
    pub fn known_as<D: From<T>>(&self) -> Option<D> {
        self.known().map(D::from)
    }
}

impl<T> From<T> for Open<T> {
    fn from(code: T) -> Self {
        Self::Known(code)
    }
}

impl<T: PartialEq> PartialEq<T> for Open<T> {
    fn eq(&self, other: &T) -> bool {
        matches!(self, Self::Known(code) if code == other)
    }
}

impl<T: fmt::Display> fmt::Display for Open<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(code) => code.fmt(f),
            Self::Unknown(code) => code.fmt(f),
        }
    }
}

/// The fields that a later release has added to an object. It must be the last flattened field of its struct.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UnknownFields(Map<String, Value>);

/// A request or an amendment inside a response. `T` itself refuses unknown fields and codes.
///
/// It dereferences to a `T` in which each field that cannot be read has its default. That is good enough to show.
/// To decide anything, use [`Self::exact`].
#[derive(Clone, Debug, PartialEq)]
pub struct Lenient<T> {
    readable: Arc<T>,
    /// Kept only if some field cannot be read.
    original: Option<Value>,
}

impl<T> Lenient<T> {
    /// `None` if this release cannot read every field.
    pub fn exact(&self) -> Option<&Arc<T>> {
        self.original.is_none().then_some(&self.readable)
    }
}

impl<T> From<Arc<T>> for Lenient<T> {
    fn from(readable: Arc<T>) -> Self {
        Self { readable, original: None }
    }
}

impl<T> Deref for Lenient<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.readable
    }
}

impl<T: Serialize> Serialize for Lenient<T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match &self.original {
            Some(original) => original.serialize(output),
            None => self.readable.serialize(output),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let fields = Map::deserialize(input)?;
        if let Ok(whole) = T::deserialize(&fields) {
            return Ok(Arc::new(whole).into());
        }
        let mut readable = fields.clone();
        readable.retain(|name, value| T::deserialize(Map::from_iter([(name.clone(), value.clone())])).is_ok());
        let readable = T::deserialize(readable).map_err(de::Error::custom)?;
        Ok(Self { readable: Arc::new(readable), original: Some(fields.into()) })
    }
}
