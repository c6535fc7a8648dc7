//! Values that are made at most once: for all trials if nothing that they depend on varies, or else for each.

use std::any::Any;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::OnceLock;

use subspan_core::Lazy;

/// A quantity's identity. Equal quantities at different sweep points have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id {
    slot: usize,
    /// Whether the quantity changes from trial to trial.
    pub varies: bool,
}

/// The place of a `Result<T, E>` in the caches.
pub(crate) struct Node<T, E = subspan_core::Error> {
    pub id: Id,
    value: PhantomData<fn() -> (T, E)>,
}

/// Gives out nodes.
#[derive(Default)]
pub(crate) struct Interner {
    ids: HashMap<(String, Vec<Id>, bool), Id>,
    /// How many are fixed, and how many vary.
    counts: [usize; 2],
}

impl Interner {
    /// The quantity that `key` makes from `inputs`. It varies if it `is_random`, or if any input varies.
    pub fn node<T, E>(&mut self, key: impl Into<String>, inputs: &[Id], is_random: bool) -> Node<T, E> {
        let varies = is_random || inputs.iter().any(|input| input.varies);
        let id = *self.ids.entry((key.into(), inputs.to_vec(), varies)).or_insert_with(|| {
            let count = &mut self.counts[usize::from(varies)];
            Id { slot: std::mem::replace(count, *count + 1), varies }
        });
        Node { id, value: PhantomData }
    }

    /// An empty cache for the quantities that vary, or for those that do not.
    pub fn cache(&self, varying: bool) -> Cache {
        Cache((0..self.counts[usize::from(varying)]).map(|_| OnceLock::new()).collect())
    }
}

pub(crate) struct Cache(Vec<OnceLock<Box<dyn Any + Send + Sync>>>);

impl Cache {
    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(|slot| drop(slot.take()));
    }
}

/// The cache that all threads share, and one of a single thread.
#[derive(Clone, Copy)]
pub(crate) struct Caches<'a> {
    pub fixed: &'a Cache,
    pub varying: &'a Cache,
}

impl<'a> Caches<'a> {
    /// Where the node's value is kept, once somebody has made it.
    pub fn cell<T: Send + Sync + 'static, E: Send + Sync + 'static>(self, node: &Node<T, E>) -> &'a Lazy<T, E> {
        let cache = if node.id.varies { self.varying } else { self.fixed };
        let cell = cache.0[node.id.slot].get_or_init(|| Box::new(Lazy::<T, E>::default()));
        cell.downcast_ref().expect("a node's key determines its type")
    }

    pub fn get<T, E>(self, node: &Node<T, E>, compute: impl FnOnce() -> Result<T, E>) -> Result<&'a T, E>
    where
        T: Send + Sync + 'static,
        E: Clone + Send + Sync + 'static,
    {
        self.cell(node).get(compute)
    }
}
