//! Where a request is read more strictly than serde would, or less.

use std::{
    fmt,
    marker::PhantomData,
    sync::{Arc, LazyLock},
};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::{Value, json};
use utoipa::PartialSchema;

use super::{DrainRequest, PodPolicy};

/// A struct from a map only. serde would also take a list, and fill the fields by position.
pub(super) fn from_map<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<T, D::Error> {
    struct Fields<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
            T::deserialize(MapAccessDeserializer::new(fields))
        }
    }

    input.deserialize_map(Fields(PhantomData))
}

/// A request that is only to be shown, without the fields that a later release has added.
pub fn of_any_release<'de, D: Deserializer<'de>>(input: D) -> Result<Arc<DrainRequest>, D::Error> {
    static SCHEMAS: LazyLock<[(&str, Value); 2]> =
        LazyLock::new(|| [("", json!(DrainRequest::schema())), ("/pods", json!(PodPolicy::schema()))]);
    let mut request = Value::deserialize(input)?;
    for (place, schema) in &*SCHEMAS {
        if let Some(Value::Object(fields)) = request.pointer_mut(place) {
            fields.retain(|name, _| schema["properties"].get(name).is_some());
        }
    }
    Arc::deserialize(request).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_request_that_is_shown_may_have_unknown_fields() {
        let known = json!({"selector": "a=b", "reason": "why", "grace_period": "1s", "pods": {"local_volume": "wait"}});
        let mut later = known.clone();
        later["later"] = json!(1);
        later["pods"]["later"] = json!(1);
        assert_eq!(*of_any_release(&later).unwrap(), DrainRequest::deserialize(known).unwrap());
        assert!(DrainRequest::deserialize(later).unwrap_err().to_string().contains("later"));
    }
}
