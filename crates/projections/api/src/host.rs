//! The side of the interface that subspan itself uses to call projections. It is internal, and may change.

use faer::Mat;
use subspan_core::linalg::is_finite;
use subspan_core::{GivenProblem, KnownImages, Problem};

use crate::declaration::Language;
pub use crate::declaration::Read;
pub use crate::error::Fault;
pub use crate::failures::failures;
pub use crate::random::Stream;
pub use crate::read_options::{OptionsError, read_options};
pub use crate::registry::{
    Alias, Configured, Entry, Plugin, REGISTRATIONS, Registration, Registry, inline_schema, is_name,
};
use crate::{Basis, Declaration, Error, MatrixFile, Projection, Random, Shape, View};

/// A problem's sizes, when k is the largest asked for.
pub fn shape_of(problem: &GivenProblem, k: usize) -> Shape {
    let train = problem.train();
    shape(train.count(), problem.test().count(), train.width(), k)
}

/// One checked basis for a problem that is at hand.
pub fn basis(problem: &GivenProblem, projection: &dyn Projection, k: usize, random: Random) -> Result<Basis, Fault> {
    let shape = shape_of(problem, k);
    let declaration = guard(|| projection.declaration())?;
    if problem.is_network() {
        check_for_network(declaration)?;
    }
    guard(|| projection.check(&shape))??;
    check_largest_k(guard(|| projection.largest_k())?, k)?;
    draw(projection, &view(problem, shape, declaration), k, random)
}

/// A basis that is known by its products with one problem's rows.
pub trait Unformed {
    /// The training rows, or any with their Gram matrix, and the test rows, each times the first k columns.
    fn images(&self, k: usize) -> crate::Result<[Mat<f64>; 2]>;
}

/// Refuses a k beyond a projection's own `largest`.
pub fn check_largest_k(largest: Option<usize>, k: usize) -> Result<(), Fault> {
    let Some(largest) = largest.filter(|&largest| largest < k) else { return Ok(()) };
    let problem = format!("this projection has at most {largest} columns, fewer than k = {k}");
    Err(Fault::Problem(subspan_core::Error::setting("k", problem).remedy("give a smaller k")))
}

/// Refuses a projection that needs the labels.
pub fn check_for_network(declaration: Declaration) -> Result<(), Fault> {
    if reads(declaration, Read::Labels) && !declaration.labels_only_for_mean {
        let problem = "it needs the labels of a linear regression, and a network has none: its mean stays its own \
                       output, and only its uncertainty is projected";
        return Err(Fault::Problem(subspan_core::Error::data(problem).remedy("use another projection")));
    }
    Ok(())
}

/// The sizes n, m, d and the largest k.
pub fn shape(train_rows: usize, test_rows: usize, features: usize, largest_k: usize) -> Shape {
    Shape { train_rows, test_rows, features, largest_k }
}

/// A view for one projection, shared by all of its k.
pub fn view(problem: &dyn Problem, shape: Shape, declaration: Declaration) -> View<'_> {
    View::new(problem, shape, declaration)
}

/// The products that scoring a projection's bases has taken so far.
pub fn images<'a>(view: &'a View<'_>) -> &'a KnownImages {
    &view.images
}

/// Whether a declaration allows a read.
pub fn reads(declaration: Declaration, read: Read) -> bool {
    declaration.reads & read as u8 != 0
}

/// The start of a Python function's declaration.
pub fn python_declaration() -> Declaration {
    Declaration { language: Language::Python, ..Declaration::new() }
}

/// `declaration`, with one more `read` allowed.
pub fn reading(declaration: Declaration, read: Read) -> Declaration {
    Declaration { reads: declaration.reads | read as u8, ..declaration }
}

/// A plugin's error that reaches the caller as it is, with its kind and its code.
pub fn plugin_failure(error: subspan_core::Error) -> Error {
    Error::problem(error)
}

/// Whether a declaration is of a random projection.
pub fn is_random(declaration: Declaration) -> bool {
    declaration.random
}

/// Whether a declaration is of a basis that was made outside subspan.
pub fn is_made_elsewhere(declaration: Declaration) -> bool {
    declaration.made_elsewhere
}

/// Whether a declaration is of a nested projection.
pub fn is_nested(declaration: Declaration) -> bool {
    declaration.nested
}

/// Fills a file option from the path that it names.
pub fn load<E>(file: &mut MatrixFile, read: impl FnOnce(&str) -> Result<Mat<f64>, E>) -> Result<(), E> {
    file.matrix = Some(read(&file.path)?);
    Ok(())
}

/// Runs a plugin's code, and turns a panic into a fault.
pub fn guard<T>(call: impl FnOnce() -> T) -> Result<T, Fault> {
    subspan_message::panics::caught(call).map_err(Fault::Panicked)
}

/// Asks for a basis, and checks what comes back.
pub fn draw(projection: &dyn Projection, view: &View<'_>, k: usize, mut random: Random) -> Result<Basis, Fault> {
    let basis = guard(|| projection.basis(view, k, &mut random))??;
    let ((rows, columns), d) = (basis.shape(), view.features());
    if (rows, columns) != (d, k) {
        Err(Fault::Size(format!("it returned a {rows}×{columns} basis, where d×k is {d}×{k}")))
    } else if !is_finite(basis.as_ref()) {
        Err(Fault::NotFinite)
    } else if !view.declaration.random && random.is_used() {
        Err(Fault::UndeclaredRandomness(view.declaration.language.randomness().0))
    } else {
        Ok(basis)
    }
}

/// The first k columns of the Krylov space of XᵀX and Xᵀy, or all that it has, if products are the way to them.
pub fn krylov_by_products(view: &View<'_>, k: usize) -> crate::Result<Option<Mat<f64>>> {
    /// Up to this size a spectrum takes seconds, and keeps the digits that late columns lose otherwise.
    const MOST_SPECTRUM: usize = 4096;
    let train = view.labelled()?;
    if !train.is_large_and_sparse() {
        return Ok(None);
    }
    let (columns, is_exact) = train.krylov(k).map_err(Error::problem)?;
    Ok((is_exact || train.count().min(train.width()) > MOST_SPECTRUM).then_some(columns))
}
