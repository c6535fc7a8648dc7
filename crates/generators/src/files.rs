//! Problems from users' files.

use std::sync::Arc;

use rand::RngExt;
use subspan_core::{Dataset, RowReader, RowSource};
use subspan_data::{DataOptions, InputRoot, Loaded, Rows};

use crate::inline::Given;
use crate::{Draws, Error, Role};

/// Reads and checks the files. A fractional split is drawn from `draws`.
pub fn load(options: &DataOptions, root: &InputRoot, draws: Draws<'_>) -> subspan_core::Result<Loaded> {
    let mut random = draws(Role::Split);
    subspan_data::load(options, root, &mut || random.random())
}

/// Loaded rows as the mathematics reads them.
pub fn dataset(rows: &Arc<Rows>) -> Dataset {
    Dataset::streamed(Box::new(FileRows(rows.clone())))
}

pub(crate) fn generator(loaded: &Loaded, options: &DataOptions) -> Result<Given, Error> {
    let no_test = || Error::Option {
        key: "test".into(),
        message: "there are no test rows; give `test`, `split` or `test_rows`".into(),
    };
    Ok(Given {
        train: dataset(&loaded.train),
        test: dataset(loaded.test.as_ref().ok_or_else(no_test)?),
        key: format!("{options:?}"),
        is_centred: loaded.preparation.is_centred(),
        is_streamed: true,
    })
}

struct FileRows(Arc<Rows>);

struct Reader<'a>(subspan_data::RowReader<'a>);

impl RowSource for FileRows {
    fn count(&self) -> usize {
        self.0.count()
    }

    fn width(&self) -> usize {
        self.0.width()
    }

    fn has_labels(&self) -> bool {
        self.0.has_labels()
    }

    fn reader(&self) -> subspan_core::Result<Box<dyn RowReader + '_>> {
        Ok(Box::new(Reader(self.0.reader())))
    }
}

impl RowReader for Reader<'_> {
    fn read(&mut self, max_rows: usize, inputs: &mut Vec<f64>, labels: &mut Vec<f64>) -> subspan_core::Result<usize> {
        self.0.read(max_rows, inputs, labels)
    }
}
