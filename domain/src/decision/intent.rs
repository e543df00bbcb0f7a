//! What a rule proposes to do.

use crate::{
    call::{Action, Operation, Verb},
    decision::{attempts::SeenVersions, wait::Wait},
    drain::event::Event,
    names::Uid,
};

/// Events to record, and the call to make once they are committed. Either all of it happens or none of it.
#[derive(Debug, Default)]
pub struct Intent {
    pub events: Vec<Event>,
    pub call: Option<Box<NewCall>>,
}

impl Intent {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.call.is_none()
    }
}

#[derive(Debug)]
pub struct NewCall {
    /// The object that the call is about. Retries are paced for each subject and verb.
    pub subject: Uid,
    pub verb: Verb,
    pub seen: SeenVersions,
    pub action: Action,
}

impl NewCall {
    pub fn change(subject: &Uid, verb: Verb, seen: SeenVersions, operation: Operation) -> Self {
        Self { subject: subject.clone(), verb, seen, action: Action::Change(operation) }
    }
}

/// What to do now, and what is waited for after that.
#[derive(Debug, Default)]
#[must_use]
pub struct Decision {
    pub intent: Intent,
    pub waits: Vec<Wait>,
}

impl Decision {
    pub fn nothing() -> Self {
        Self::default()
    }

    pub fn wait(mut self, wait: impl Into<Option<Wait>>) -> Self {
        self.waits.extend(wait.into());
        self
    }

    pub fn record(self, event: impl Into<Option<Event>>) -> Self {
        self.record_all(event.into())
    }

    pub fn record_all(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        self.intent.events.extend(events);
        self
    }

    pub fn call(mut self, call: NewCall) -> Self {
        self.intent.call = Some(Box::new(call));
        self
    }

    pub fn makes_call(&self) -> bool {
        self.intent.call.is_some()
    }

    /// The same decision, but users are not shown its waits.
    pub fn unreported(mut self) -> Self {
        for wait in &mut self.waits {
            *wait = Wait::unreported(wait.until);
        }
        self
    }
}

impl From<Wait> for Decision {
    fn from(wait: Wait) -> Self {
        Self::nothing().wait(wait)
    }
}

impl From<Event> for Decision {
    fn from(event: Event) -> Self {
        Self::nothing().record(event)
    }
}
