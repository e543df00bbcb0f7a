use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    hash::Hash,
};

use crate::names::Uid;

/// Sets of UIDs by key, which forgets the keys whose set is empty.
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
        match (self.0.entry(key.clone()), present) {
            (Entry::Vacant(entry), true) => drop(entry.insert(Members { one: uid.clone(), others: BTreeSet::new() })),
            (Entry::Vacant(_), false) => {}
            (Entry::Occupied(entry), true) if entry.get().one == *uid => {}
            (Entry::Occupied(mut entry), true) => drop(entry.get_mut().others.insert(uid.clone())),
            (Entry::Occupied(mut entry), false) if entry.get().one != *uid => drop(entry.get_mut().others.remove(uid)),
            (Entry::Occupied(mut entry), false) => match entry.get_mut().others.pop_first() {
                Some(next) => entry.get_mut().one = next,
                None => drop(entry.remove()),
            },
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
