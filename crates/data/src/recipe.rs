//! From checked rows to the model's inputs. Everything that is fitted here sees the training rows alone.

use std::sync::Arc;

use subspan_formats::Missing;
use subspan_message::{Notices, Result};

use crate::columns::Columns;
use crate::lexicon::Lexicon;
use crate::options::DataOptions;
use crate::preparation::Preparation;
use crate::rows::Rows;
use crate::sink::Tallied;
use crate::suspicious::{Spread, look_for_codes};
use crate::{categories, preprocessing};

/// The rows of one problem.
#[derive(Debug)]
pub struct Prepared {
    /// The training rows, which have labels.
    pub train: Rows,
    /// The test rows, if there are any.
    pub test: Option<Rows>,
    /// The reference rows, if there are any.
    pub reference: Option<Rows>,
    /// The columns, and what was done to all the rows.
    pub preparation: Preparation,
}

/// What every split of the same files shares.
pub(crate) struct Recipe {
    pub options: DataOptions,
    /// Its categories have no levels yet.
    pub columns: Columns,
    pub lexicons: Vec<Lexicon>,
    pub reference: Option<Tallied>,
}

impl Recipe {
    /// With `notices`, it also looks for suspicious values.
    pub fn prepare(&self, train: Tallied, test: Option<Tallied>, notices: Option<&mut Notices>) -> Result<Prepared> {
        let (is_watched, mut unheard) = (notices.is_some(), Notices::default());
        let (notices, options, mut columns) = (notices.unwrap_or(&mut unheard), &self.options, self.columns.clone());
        categories::find_levels(&mut columns, &self.lexicons, &train.store)?;
        let Tallied { store, tallies } = categories::encode(&columns, &self.lexicons, train, notices)?;
        let (width, fills) = (store.width, options.missing == Missing::Mean);
        let mut preprocessing = preprocessing::fit(options.preprocess, fills, &tallies, &store, &columns, notices)?;
        preprocessing.missing_values = options.read_options().missing_spellings();
        let label = |column: usize| {
            if column < width { columns.feature_label(column) } else { columns.target_label(column - width) }
        };
        if is_watched {
            look_for_codes(&store, &tallies, &label, notices)?;
        }

        let (centres, labels) = (preprocessing.is_centred(), &tallies.labels);
        let centre = |target: usize| if centres { (labels.origin[target], labels.offset(target)) } else { (0.0, 0.0) };
        let train = Rows {
            store,
            preprocessing: Arc::new(preprocessing.clone()),
            label_centres: (0..labels.width()).map(centre).collect(),
            constant_features: (0..width).filter(|&at| centres && tallies.features.is_constant(at)).collect(),
            constant_targets: (0..labels.width()).filter(|&at| centres && labels.is_constant(at)).collect(),
        };
        let mut like_training = |coded: Tallied, called: &str| {
            let Tallied { store, tallies: seen } = categories::encode(&columns, &self.lexicons, coded, notices)?;
            if let Some(spread) = is_watched.then(|| preprocessing.spread()).flatten() {
                spread.check(&seen.features, &label, &store.file, called, notices);
            }
            if let Some(spread) = Spread::of(labels) {
                spread.check(&seen.labels, &|target| columns.target_label(target), &store.file, called, notices);
            }
            Ok(Rows { store, constant_features: Arc::default(), constant_targets: Arc::default(), ..train.clone() })
        };
        let test = test.map(|test| like_training(test, "test rows")).transpose()?;
        let reference =
            self.reference.clone().map(|reference| like_training(reference, "reference rows")).transpose()?;
        Ok(Prepared { train, test, reference, preparation: Preparation { columns, preprocessing } })
    }
}
