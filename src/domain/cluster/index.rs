use std::collections::{BTreeSet, HashMap};

use crate::domain::names::Uid;

/// Sets of UIDs by key, which forgets the keys whose set is empty.
#[derive(Debug)]
pub struct Index<K>(HashMap<K, BTreeSet<Uid>>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Clone + Eq + std::hash::Hash> Index<K> {
    pub fn set(&mut self, key: &K, uid: &Uid, present: bool) {
        if present {
            self.0.entry(key.clone()).or_default().insert(uid.clone());
        } else if self.0.get_mut(key).is_some_and(|uids| uids.remove(uid) && uids.is_empty()) {
            self.0.remove(key);
        }
    }

    pub fn get(&self, key: &K) -> impl Iterator<Item = &Uid> + use<'_, K> {
        self.0.get(key).into_iter().flatten()
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }
}
