//! A change to the limits, timeouts or pod policy of an active drain.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    amount::{Amount, Percent},
    duration::Duration,
    request::{DrainRequest, InvalidField, OnFailure, OnTimeout, PodAction, PodPolicy, ReplaceFirst},
};

/// Declares a struct of optional fields, and how to lay it over the struct whose fields it changes.
macro_rules! overlay {
    ($(#[$doc:meta])* $name:ident over $target:ty { $($field:ident: $type:ty,)* } $($rest:tt)*) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
            $($rest)*
        }

        impl $name {
            fn lay_over(&self, target: &mut $target) {
                $(if let Some(value) = self.$field {
                    target.$field = value.into();
                })*
            }
        }
    };
}

overlay! {
    /// Each field replaces the request's field of that name. What is left out stays as it is.
    Amendment over DrainRequest {
        max_parallel: Amount,
        max_failures: u32,
        timeout: Duration,
        on_timeout: OnTimeout,
        on_failure: OnFailure,
        settle: Duration,
        delay_timeout: Duration,
        stuck_timeout: Duration,
        detach_timeout: Duration,
        capacity_timeout: Duration,
        grace_period: Duration,
        keep_serving: Percent,
        replace_first: ReplaceFirst,
    }
    #[serde(deserialize_with = "super::reading::from_map")]
    pub pods: PodPolicyAmendment,
    /// Why it is changed, for the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

overlay! {
    PodPolicyAmendment over PodPolicy {
        tolerating: PodAction,
        protected: PodAction,
        unreplicated: PodAction,
        custom_controller: PodAction,
        job: PodAction,
        local_storage: PodAction,
        local_volume: PodAction,
    }
}

impl Amendment {
    pub fn applied_to(&self, request: &DrainRequest) -> Result<DrainRequest, InvalidField> {
        let mut request = request.clone();
        self.lay_over(&mut request);
        self.pods.lay_over(&mut request.pods);
        request.checked()
    }
}
