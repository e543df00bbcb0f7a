//! The macro behind `declaration.rs`. Adding a field needs no change here.

/// The first release writes these fields even when they have their default, and programs read them. Never add one.
///
/// Any other field is left out of the JSON while it has its default. A release refuses fields that it does not know, so
/// this lets it read every later drain that does not use them. Because a stored request may lack such a field, changing
/// that field's default also changes the stored drains.
#[rustfmt::skip]
pub(super) const ALWAYS_WRITTEN: &[&str] = &[
    "mode", "max_failures", "allow_empty_cluster", "on_timeout", "on_failure", "on_conflict", "timeout", "settle",
    "delay_timeout", "stuck_timeout", "detach_timeout", "keep_serving", "replace_first", "reserve_capacity",
    "capacity_timeout", "pods",
    "tolerating", "protected", "unreplicated", "custom_controller", "local_storage",
];

/// Declares a struct with a default for each field, and a second struct that changes some of those fields.
///
/// The second struct has an `Option` for each `changeable` field, then the changes to each `nested` struct, then the
/// fields that are written in its own braces.
macro_rules! declare {
    (
        $(#[$doc:meta])*
        pub struct $name:ident {
            fixed { $($(#[doc = $fixed_doc:literal])+ $fixed:ident: $fixed_type:ty = $fixed_default:expr,)* }
            changeable { $($(#[doc = $field_doc:literal])+ $field:ident: $type:ty = $default:expr,)* }
            nested { $($nested:ident: $nested_type:ty => $nested_amendment:ty,)* }
        }

        $(#[$amendment_doc:meta])*
        pub struct $amendment:ident { $($own_fields:tt)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Deserialize, utoipa::ToSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[doc = $fixed_doc])+ pub $fixed: $fixed_type,)*
            $($(#[doc = $field_doc])+ pub $field: $type,)*
            $(#[serde(deserialize_with = "crate::request::reading::from_map")] pub $nested: $nested_type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($fixed: $fixed_default,)* $($field: $default,)* $($nested: Default::default(),)* }
            }
        }

        $crate::request::declare::serialize_without_defaults!($name: $($fixed)* $($field)* $($nested)*);

        impl $name {
            /// The declared fields, with the values of `self` as their defaults.
            fn describe(&self) -> Vec<$crate::request::field::Field> {
                use $crate::request::field::Field;
                let fields = [
                    $(Field::new(stringify!($fixed), concat!($($fixed_doc),+), &self.$fixed),)*
                    $(Field::new(stringify!($field), concat!($($field_doc),+), &self.$field).changeable(),)*
                ];
                fields
                    .into_iter()
                    $(.chain(self.$nested.describe().into_iter().map(|field| field.inside(stringify!($nested)))))*
                    .collect()
            }
        }

        $(#[$amendment_doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $amendment {
            $(
                $(#[doc = $field_doc])+
                #[serde(skip_serializing_if = "Option::is_none")]
                #[schema(value_type = Option<$type>)]
                pub $field: Option<<$type as $crate::request::field::FieldType>::Given>,
            )*
            $(#[serde(deserialize_with = "crate::request::reading::from_map")] pub $nested: $nested_amendment,)*
            $($own_fields)*
        }

        impl $amendment {
            pub(super) fn apply_to(&self, target: &mut $name) {
                $(if let Some(value) = &self.$field {
                    target.$field = value.clone().into();
                })*
                $(self.$nested.apply_to(&mut target.$nested);)*
            }
        }
    };
}

macro_rules! serialize_without_defaults {
    ($name:ident: $($field:ident)*) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let defaults = Self::default();
                let mut map = serializer.serialize_map(None)?;
                $(
                    let name = stringify!($field);
                    if self.$field != defaults.$field || $crate::request::declare::ALWAYS_WRITTEN.contains(&name) {
                        map.serialize_entry(name, &self.$field)?;
                    }
                )*
                map.end()
            }
        }
    };
}

pub(super) use declare;
pub(super) use serialize_without_defaults;

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use crate::duration::Duration;

    declare! {
        pub struct Later {
            fixed {}
            changeable {
                /// As in the first release.
                settle: Duration = Duration::seconds(1),
                /// Added
                /// later.
                linger: Duration = Duration::seconds(2),
            }
            nested {}
        }

        pub struct LaterAmendment {}
    }

    #[test]
    fn a_field_that_is_added_later_is_written_only_when_it_is_used() {
        let mut request = Later::default();
        assert_eq!(json!(request), json!({"settle": "1s"}));
        assert_eq!(from_value::<Later>(json!({"settle": "1s"})).unwrap(), request);

        LaterAmendment { linger: Some(Duration::ZERO), settle: None }.apply_to(&mut request);
        assert_eq!(json!(request), json!({"settle": "1s", "linger": "0s"}));
    }

    #[test]
    fn an_entry_describes_its_field() {
        let field = &Later::default().describe()[1];
        assert_eq!((field.name, field.description, field.is_changeable), ("linger", "Added later.", true));
        assert_eq!(field.default_text().as_deref(), Some("2s"));
    }
}
