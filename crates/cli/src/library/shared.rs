//! One projection with several owners: a [`Method`](super::Method), its clones and the experiments that it is in.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use subspan_projection::{Basis, Declaration, MatrixFile, Projection, Random, Result, Shape, View};

#[derive(Clone)]
pub(super) struct Shared {
    projection: Arc<RwLock<Box<dyn Projection>>>,
    /// Copies of its files that are not in memory, with their places. An experiment loads these, since no owner can
    /// lend out the projection's own.
    files: Vec<(usize, MatrixFile)>,
}

impl Shared {
    pub fn new(mut projection: Box<dyn Projection>) -> Shared {
        let files = projection.files().into_iter().map(|file| file.clone()).enumerate();
        let files = files.filter(|(_, file)| file.matrix().is_err()).collect();
        Shared { projection: Arc::new(RwLock::new(projection)), files }
    }

    fn inner(&self) -> RwLockReadGuard<'_, Box<dyn Projection>> {
        self.projection.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Projection for Shared {
    fn files(&mut self) -> Vec<&mut MatrixFile> {
        self.files.iter_mut().map(|(_, file)| file).collect()
    }

    /// This is the first call after the files are loaded, so it hands them over.
    fn declaration(&self) -> Declaration {
        for (place, file) in self.files.iter().filter(|(_, file)| file.matrix().is_ok()) {
            *self.projection.write().unwrap_or_else(PoisonError::into_inner).files()[*place] = file.clone();
        }
        self.inner().declaration()
    }

    fn basis(&self, view: &View<'_>, k: usize, random: &mut Random) -> Result<Basis> {
        self.inner().basis(view, k, random)
    }

    fn largest_k(&self) -> Option<usize> {
        self.inner().largest_k()
    }

    fn check(&self, shape: &Shape) -> Result<()> {
        self.inner().check(shape)
    }

    fn warnings(&self, shape: &Shape) -> Vec<String> {
        self.inner().warnings(shape)
    }

    fn memory(&self, shape: &Shape) -> f64 {
        self.inner().memory(shape)
    }
}
