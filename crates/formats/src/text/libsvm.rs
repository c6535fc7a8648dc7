//! LIBSVM text: on each line a label, and then `index:value` for each feature that is not zero.

use subspan_message::{Error, Result, quoted};

use super::reading::Reading;
use super::tokens::next_line;
use super::window::Window;
use crate::failure::no_rows;
use crate::layout::{Layout, Libsvm};
use crate::sparse::{MAX_SPARSE_COLUMNS, MAX_SPARSE_ROWS, SparseMatrix};
use crate::sparse_body::SparseBody;
use crate::table::Opened;

const EXTENSIONS: [&str; 3] = [".svm", ".libsvm", ".svmlight"];

/// The lines that a file without such a name is judged by.
const SAMPLE_LINES: usize = 200;

const READ_BYTES: usize = 1 << 20;

/// The comment in which scikit-learn says that indices start at 0.
const ZERO_BASED: &[u8] = b"# Column indices are zero-based";

/// A line's words, without its comment and its query id.
fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let data = &line[..memchr::memchr(b'#', line).unwrap_or(line.len())];
    data.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty() && !word.starts_with(b"qid:"))
}

fn entry(word: &[u8]) -> Option<(u64, &[u8])> {
    let (index, value) = word.split_at(word.iter().position(|&byte| byte == b':')?);
    let digit =
        |number: u64, byte: &u8| Some(number.saturating_mul(10).saturating_add(char::from(*byte).to_digit(10)?.into()));
    Some((index.iter().try_fold(0, digit).filter(|_| !index.is_empty())?, &value[1..]))
}

/// Whether the file is named so, or its first lines hold nothing but a label and entries.
pub(super) fn is_libsvm(window: &Window) -> bool {
    let name = window.file.to_lowercase();
    if EXTENSIONS.iter().any(|extension| name.trim_end_matches(".gz").ends_with(extension)) {
        return true;
    }
    let is_entry = |word: &[u8]| entry(word).is_some_and(|(_, value)| fast_float2::parse::<f64, _>(value).is_ok());
    // The last line may be cut off by the end of the window.
    let whole = window.bytes().iter().rposition(u8::is_ascii_whitespace).filter(|_| !window.ended);
    let sample = &window.bytes()[..whole.unwrap_or(window.bytes().len())];
    let lines = sample.split(|byte| b"\r\n".contains(byte)).filter(|line| words(line).next().is_some());
    let (mut entries, mut others) = (0, 0);
    for line in lines.take(SAMPLE_LINES) {
        if entries == 0 && words(line).skip(1).any(|word| !is_entry(word)) {
            return false;
        }
        entries += words(line).filter(|word| is_entry(word)).count();
        others += words(line).skip(1).filter(|word| !is_entry(word)).count();
    }
    let first = sample.split(|byte| b"\r\n".contains(byte)).flat_map(words).next().unwrap_or_default();
    let starts_well = is_entry(first) || first.iter().all(|byte| b"0123456789+-.,eE".contains(byte));
    starts_well && entries > 10 * others
}

#[derive(Default)]
struct Parser {
    matrix: SparseMatrix,
    labels: Vec<f64>,
    lines: Vec<u64>,
    /// The first line with a label, and the first without.
    labelled: [Option<u64>; 2],
    is_zero_based: bool,
    spellings: Vec<String>,
    entries: Vec<(u32, f64)>,
}

impl Parser {
    fn number(&self, text: &[u8]) -> Option<f64> {
        let is_missing = || self.spellings.iter().any(|spelling| spelling.as_bytes() == text);
        fast_float2::parse(text).ok().or_else(|| is_missing().then_some(f64::NAN))
    }

    /// Adds the row on one line, or fails with a problem and its remedy.
    fn add(&mut self, line: &[u8], number: u64) -> Result<(), (String, &'static str)> {
        let shown = |word: &[u8]| quoted(&String::from_utf8_lossy(word));
        self.is_zero_based |= line.starts_with(ZERO_BASED);
        let mut words = words(line).peekable();
        if words.peek().is_none() {
            return Ok(());
        }
        let label = words.next_if(|word| !word.contains(&b':'));
        self.labelled[usize::from(label.is_none())].get_or_insert(number);
        self.labels.push(match label {
            Some(word) => self.number(word).ok_or_else(|| {
                (format!("the label {} is not a number", shown(word)), "give each row one number as its label")
            })?,
            None => f64::NAN,
        });
        self.entries.clear();
        for word in words {
            let (index, value) =
                entry(word).and_then(|(index, value)| Some((index, self.number(value)?))).ok_or_else(|| {
                    (format!("{} is not an index and a number", shown(word)), "write each entry as in 12:0.5")
                })?;
            if index > MAX_SPARSE_COLUMNS as u64 - 2 {
                return Err((
                    format!("the index in {} is not below {}", shown(word), MAX_SPARSE_COLUMNS - 1),
                    "number the features densely",
                ));
            }
            self.entries.push((index as u32, value));
        }
        self.entries.sort_by_key(|(index, _)| *index);
        if let Some(pair) = self.entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err((format!("the index {} is repeated", pair[0].0), "give each feature once in a row"));
        } else if self.lines.len() == MAX_SPARSE_ROWS {
            return Err((format!("there are more than {MAX_SPARSE_ROWS} rows"), "use fewer"));
        }
        self.matrix.push_row(self.entries.iter().copied());
        self.lines.push(number);
        Ok(())
    }
}

/// Reads the whole file, since only its largest index tells its width.
pub(super) fn open(mut window: Window, how: &mut Reading) -> Result<Opened> {
    let file = window.file.clone();
    let refuse = |line: u64, problem: String, remedy: &str| {
        Error::in_file(&file, format!(", line {line}: {problem}"))
            .placed(|place| place.line = Some(line))
            .remedy(remedy)
    };
    let mut parser = Parser { spellings: how.options.missing_spellings(), ..Parser::default() };
    while !(window.ended && window.bytes().is_empty()) {
        let (bytes, mut start, mut lines) = (window.bytes(), 0, 0);
        // A line that ends with the window may go on, or have half of its line break there.
        let whole_line = |start| next_line(bytes, start).filter(|&end| end < bytes.len());
        while let Some(end) = whole_line(start).or((window.ended && start < bytes.len()).then_some(bytes.len())) {
            let line = window.line + lines;
            parser.add(&bytes[start..end], line).map_err(|(problem, remedy)| refuse(line, problem, remedy))?;
            (start, lines) = (end, lines + 1);
        }
        window.consume(start, lines);
        if start == 0 { window.grow()? } else { window.fill(READ_BYTES)? }
    }
    let Parser { matrix, labels, lines, labelled, is_zero_based, .. } = parser;
    if let [Some(with), Some(without)] = labelled {
        return Err(refuse(
            without,
            format!("there is no label, though line {with} has one"),
            "give every row its label",
        ));
    } else if lines.is_empty() {
        return Err(no_rows(&file));
    }
    let first = usize::from(!is_zero_based && !matrix.columns.contains(&0));
    let indices = first..matrix.columns.iter().max().map_or(first, |&last| last as usize + 1);
    let mut layout = Layout::new(&file, "line", 1 + indices.len(), None);
    layout.libsvm = Some(Libsvm { first_index: first, has_labels: labelled[0].is_some() });
    Ok((layout, Box::new(SparseBody::of_lines(matrix, indices, labels, lines))))
}
