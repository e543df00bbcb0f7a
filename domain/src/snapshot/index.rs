//! Sets of UIDs by key. A key whose set is empty is forgotten.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
};

use crate::names::Uid;

#[derive(Debug)]
pub struct Index<K>(HashMap<K, Members>);

/// Most pods have one budget, and a tree for each would take more memory than the pods themselves.
#[derive(Debug)]
struct Members {
    one: Uid,
    others: BTreeSet<Uid>,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Clone + Eq + Hash> Index<K> {
    pub fn set(&mut self, key: &K, uid: &Uid, present: bool) {
        if present { self.insert(key, uid) } else { self.remove(key, uid) }
    }

    fn insert(&mut self, key: &K, uid: &Uid) {
        let members = self
            .0
            .entry(key.clone())
            .or_insert_with(|| Members { one: uid.clone(), others: BTreeSet::new() });
        if members.one != *uid {
            members.others.insert(uid.clone());
        }
    }

    fn remove(&mut self, key: &K, uid: &Uid) {
        let Some(members) = self.0.get_mut(key) else { return };
        if members.one != *uid {
            members.others.remove(uid);
        } else if let Some(next) = members.others.pop_first() {
            members.one = next;
        } else {
            self.0.remove(key);
        }
    }

    pub fn get(&self, key: &K) -> impl Iterator<Item = &Uid> + use<'_, K> {
        self.0
            .get(key)
            .into_iter()
            .flat_map(|members| [&members.one].into_iter().chain(&members.others))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }
}
