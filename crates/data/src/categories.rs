//! A category becomes a feature of 0 and 1 for each level of the training rows, in its column's place.

use subspan_formats::{Row, RowBuffer};
use subspan_message::{Code, Notices, Result, counted, listed, quoted};

use crate::columns::{Columns, shown};
use crate::levels::{LevelIndex, settled};
use crate::lexicon::Lexicon;
use crate::sink::{Sink, Tallied};
use crate::store::{Inputs, OneHot, Store};

/// The share of training rows that are alone with their level is about the chance that a new row brings a new one. Above
/// this share, and from so many such rows, a new level is nothing unusual.
const USUAL_SHARE: f64 = 0.025;
const FEWEST_ALONE: usize = 3;

/// Puts rows together from their numbers and their levels, and counts the levels that training never saw.
pub(crate) struct Encoder {
    width: usize,
    /// The feature of each column of numbers.
    places: Vec<usize>,
    /// For each category, its first feature and its levels.
    features: Vec<(usize, LevelIndex)>,
    /// For each category, the rows with another level, and the first few such levels.
    unseen: Vec<(usize, Vec<String>)>,
    buffer: RowBuffer,
}

impl Encoder {
    /// `None` if there are no categories.
    pub fn new(columns: &Columns) -> Option<Encoder> {
        let count = Some(columns.categories.len()).filter(|&count| count > 0)?;
        let (mut places, mut features) = (Vec::new(), Vec::new());
        for (feature, (_, level)) in columns.features().enumerate() {
            match level {
                Some((category, _)) if category < features.len() => {}
                Some((category, _)) => features.push((feature, LevelIndex::new(&columns.categories[category].levels))),
                None => places.push(feature),
            }
        }
        let (unseen, buffer) = (vec![Default::default(); count], RowBuffer::default());
        Some(Encoder { width: columns.encoded_width(), places, features, unseen, buffer })
    }

    /// `level` gives the row's level in a category.
    pub fn row<T: AsRef<str>>(&mut self, numbers: Row<'_>, level: impl Fn(usize) -> T) -> Row<'_> {
        const EXAMPLES: usize = 5;
        let categories = self.features.iter().zip(&mut self.unseen).enumerate();
        let ones = categories.filter_map(|(category, ((first, index), (count, examples)))| {
            let level = level(category);
            let feature = index.find(level.as_ref()).map(|place| first + place);
            *count += usize::from(feature.is_none());
            if feature.is_none() && examples.len() < EXAMPLES && examples.iter().all(|known| known != level.as_ref()) {
                examples.push(level.as_ref().to_owned());
            }
            Some((feature?, 1.0))
        });
        self.buffer.fill(numbers, self.width, |slot| self.places[slot], ones)
    }

    /// Whether training saw this level of a category.
    pub fn knows(&self, category: usize, level: &str) -> bool {
        self.features[category].1.find(level).is_some()
    }

    pub fn note_unseen(&self, columns: &Columns, file: &str, notices: &mut Notices) {
        for (category, (count, examples)) in
            columns.categories.iter().zip(&self.unseen).filter(|(_, (count, _))| *count > 0)
        {
            let note = format!(
                "{file}: in {}, column {} has a level that training never saw, such as {}; its features are all 0 there",
                counted(*count, "row"),
                columns.column_label(category.column),
                listed(examples.iter().map(|level| quoted(shown(level))))
            );
            if category.expects_new_levels { notices.note(note) } else { notices.note_as(Code::UnseenLevel, note) }
        }
    }
}

/// Gives the categories of `columns` the levels that the coded rows of `train` have.
pub(crate) fn find_levels(columns: &mut Columns, lexicons: &[Lexicon], train: &Store) -> Result<()> {
    if lexicons.is_empty() {
        return Ok(());
    }
    let mut counts: Vec<Vec<usize>> = lexicons.iter().map(|lexicon| vec![0; lexicon.levels.len()]).collect();
    train.for_each_input(|_, row| {
        counts
            .iter_mut()
            .zip(train.width - lexicons.len()..)
            .for_each(|(of_category, slot)| of_category[row.get(slot) as usize] += 1);
        Ok(())
    })?;
    for ((category, lexicon), counts) in columns.categories.iter_mut().zip(lexicons).zip(counts) {
        let met = lexicon.levels.iter().zip(&counts).filter(|(_, count)| **count > 0);
        category.levels = settled(met.map(|(level, _)| level));
        let alone = counts.iter().filter(|&&count| count == 1).count();
        category.expects_new_levels = alone >= FEWEST_ALONE && alone as f64 > USUAL_SHARE * train.rows as f64;
    }
    Ok(())
}

/// The coded rows with a feature for each level.
pub(crate) fn encode(
    columns: &Columns,
    lexicons: &[Lexicon],
    coded: Tallied,
    notices: &mut Notices,
) -> Result<Tallied> {
    let Some(mut encoder) = Encoder::new(columns) else { return Ok(coded) };
    let (numbers, mut sink) = (coded.store.width - lexicons.len(), Sink::new(columns.encoded_width()));
    // Many levels would fill the temporary folder with zeros.
    if matches!(coded.store.inputs, Inputs::Dense(_)) && columns.encoded_width() > 4 * coded.store.width {
        let features_of = |((first, index), lexicon): (&(usize, LevelIndex), &Lexicon)| {
            lexicon.levels.iter().map(|level| Some(first + index.find(level)?)).collect()
        };
        let features = encoder.features.iter().zip(lexicons).map(features_of).collect();
        sink.keep_as(Inputs::OneHot(OneHot { coded: coded.store.clone(), places: encoder.places.clone(), features }));
    }
    coded.store.for_each_row(|row, beside| {
        let level = |category: usize| &lexicons[category].levels[row.get(numbers + category) as usize];
        sink.push(encoder.row(row.first(numbers), level), beside)
    })?;
    encoder.note_unseen(columns, &coded.store.file, notices);
    sink.finish(&coded.store.file)
}
