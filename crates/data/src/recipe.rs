//! From checked rows to the model's inputs. Everything that is fitted here sees the training rows alone.

use std::sync::Arc;

use subspan_formats::Missing;
use subspan_message::{Error, Notices, Result, quoted};

use crate::columns::Columns;
use crate::far_rows::look_for_far_rows;
use crate::lexicon::Lexicon;
use crate::lines::Files;
use crate::options::DataOptions;
use crate::preparation::Preparation;
use crate::rows::Rows;
use crate::sink::Tallied;
use crate::suspicious::{Spread, look_for_codes};
use crate::weighting::Weighting;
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
    /// The lines of the training rows that a warning has named.
    pub(crate) suspect_lines: Vec<u64>,
}

/// What every split of the same files shares.
pub(crate) struct Recipe {
    pub options: Arc<DataOptions>,
    pub weighting: Weighting,
    /// The columns, whose categories have no levels yet.
    pub columns: Columns,
    pub lexicons: Arc<[Lexicon]>,
    pub files: Files,
    pub reference: Option<Tallied>,
}

impl Recipe {
    /// Preprocesses one split, with the levels that the rows of `train` have. With `notices`, it also warns of
    /// suspicious values.
    pub fn prepare(&self, train: Tallied, test: Option<Tallied>, notices: Option<&mut Notices>) -> Result<Prepared> {
        let mut columns = self.columns.clone();
        categories::find_levels(&mut columns, &self.lexicons, &train.store)?;
        self.prepare_with(columns, train, test, notices)
    }

    /// As [`prepare`](Self::prepare), for `columns` that have their levels already.
    pub fn prepare_with(
        &self,
        columns: Columns,
        train: Tallied,
        test: Option<Tallied>,
        notices: Option<&mut Notices>,
    ) -> Result<Prepared> {
        let (is_watched, mut unheard) = (notices.is_some(), Notices::default());
        let (notices, options) = (notices.unwrap_or(&mut unheard), &self.options);
        let Tallied { store, tallies } = categories::encode(&columns, &self.lexicons, train, notices)?;
        let (width, fills, labels) = (store.width, options.missing == Missing::Mean, &tallies.labels);
        let mut preprocessing =
            preprocessing::fit(options.preprocess, fills, &tallies.features, &store, &columns, notices)?;
        preprocessing.missing_values = options.read_options().missing_spellings();
        if let Some(target) = labels.origin.iter().position(|first| first.is_nan()) {
            let problem = format!(": no training row has a label for {}", quoted(&columns.target_called(target)));
            return Err(Error::in_file(&store.file, problem).remedy("leave out that target"));
        }
        let centres = preprocessing.is_centred();
        let centre = |target: usize| if centres { (labels.origin[target], labels.offset(target)) } else { (0.0, 0.0) };
        let label_means = Vec::from_iter((0..labels.width()).map(centre).map(|(origin, offset)| origin + offset));
        if !label_means.iter().all(|mean| mean.is_finite()) {
            return Err(Error::in_file(&store.file, ": the labels are too large to add up").remedy("rescale them"));
        }

        let label = |column: usize| {
            if column < width { columns.feature_label(column) } else { columns.target_label(column - width) }
        };
        let mut suspect_lines = Vec::new();
        if is_watched {
            let with_codes = look_for_codes(&store, &tallies, &label, notices)?;
            suspect_lines = look_for_far_rows(&store, &tallies, (&columns, &self.files), &with_codes, notices)?;
        }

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
        Ok(Prepared {
            train,
            test,
            reference,
            preparation: Preparation::new(columns, preprocessing, label_means),
            suspect_lines,
        })
    }
}
