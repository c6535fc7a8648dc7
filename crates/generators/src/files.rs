//! Problems from users' files.

use rand::RngExt;
use subspan_data::{DataOptions, InputRoot, Loaded};

use crate::inline::Given;
use crate::{Draws, Error, Holding, Role};

/// Reads and checks the files. A fractional split is drawn from `draws`.
pub fn load(options: &DataOptions, root: &InputRoot, draws: Draws<'_>) -> subspan_core::Result<Loaded> {
    let mut random = draws(Role::Split);
    subspan_data::load(options, root, &mut || random.random())
}

/// Where loaded rows are kept.
pub fn holding(loaded: &Loaded) -> Holding {
    let entries = [Some(&loaded.train), loaded.test.as_ref()].map(|rows| rows.and_then(|rows| rows.sparse_entries()));
    Holding::Files { sparse_entries: entries.into_iter().flatten().sum() }
}

pub(crate) fn generator(loaded: &Loaded, options: &DataOptions) -> Result<Given, Error> {
    let no_test = || Error::Option {
        key: "test".into(),
        message: "there are no test rows; give `test`, `split` or `test_rows`".into(),
    };
    Ok(Given {
        train: loaded.train.dataset()?,
        test: loaded.test.as_ref().ok_or_else(no_test)?.dataset()?,
        key: format!("{options:?}"),
        is_centred: loaded.preparation.is_centred(),
        holding: holding(loaded),
    })
}
