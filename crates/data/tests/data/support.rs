//! A scratch folder, and ways to load from it.

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};
pub use subspan_core::{Products, RowSource};
use subspan_data::{DataOptions, InputRoot, Loaded, Matrix, Rows, load};
use subspan_message::Result;
pub use subspan_message::{Notices, Voice};
use tempfile::TempDir;

pub const CLEAN: &str = "a,b,y\n1.5,1200.5,10\n-2.25,7,11.5\n0.1,-3,9.25\n8,4.125,14\n";
pub const INPUTS: [f64; 8] = [1.5, 1200.5, -2.25, 7.0, 0.1, -3.0, 8.0, 4.125];
pub const LABELS: [f64; 4] = [10.0, 11.5, 9.25, 14.0];

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// Options from the inside of an inline TOML table.
pub fn options(keys: &str) -> DataOptions {
    let mut table: toml::Table = format!("options = {{ {keys} }}").parse().unwrap();
    table.remove("options").unwrap().try_into().unwrap()
}

/// Draws in [0, 1) from a linear congruential generator.
pub fn draws(mut state: u64) -> impl FnMut() -> f64 {
    move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / (1u64 << 53) as f64
    }
}

pub fn load_from(base: &Path, keys: &str) -> Result<Loaded> {
    load(&options(keys), Default::default(), &InputRoot::at(base), &mut draws(1))
}

pub fn read_matrix(file: &str, base: &Path) -> Result<Matrix> {
    subspan_data::read_matrix(file, &InputRoot::at(base))
}

pub struct Folder(TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path().join(name), bytes).unwrap();
    }

    pub fn load(&self, keys: &str) -> Result<Loaded> {
        load_from(self.path(), keys)
    }

    /// Loads without preprocessing.
    pub fn raw(&self, keys: &str) -> Result<Loaded> {
        self.load(&format!("preprocess = 'none', {keys}"))
    }
}

/// Loads `bytes` as the training file `t.csv`, without preprocessing.
pub fn raw(bytes: impl AsRef<[u8]>, keys: &str) -> Result<Loaded> {
    let folder = Folder::with(&[]);
    folder.write("t.csv", bytes);
    folder.raw(&format!("train = 't.csv', {keys}"))
}

/// All the inputs and labels.
pub fn contents(rows: &Rows) -> (Vec<f64>, Vec<f64>) {
    read_rows(rows, 0..rows.count()).unwrap()
}

/// Some rows' inputs, row-major, and their labels.
pub fn read_rows(rows: &Rows, some: std::ops::Range<usize>) -> Result<(Vec<f64>, Vec<f64>)> {
    let buffer = &mut Vec::new();
    let inputs = rows.tile(some.clone(), 0..rows.width(), buffer)?.row_iter().flat_map(|row| row.iter().copied());
    Ok((inputs.collect(), rows.labels(some)?))
}

pub fn clean_contents() -> (Vec<f64>, Vec<f64>) {
    (INPUTS.to_vec(), LABELS.to_vec())
}

/// An `.npy` file of little-endian doubles, laid out as NumPy's format description says.
pub fn npy(shape: &str, fortran: bool, values: &[f64]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{:<117}\n", format!("{{'descr': '<f8', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    let start = b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.into_bytes());
    start.chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.is_input(), "{error}");
    assert!(words.iter().all(|word| error.worded(Voice::Flags).contains(word)), "{error} lacks one of {words:?}");
}

pub fn worded(notices: &Notices) -> Vec<String> {
    notices.iter().map(|notice| notice.text.worded(Voice::Flags)).collect()
}

#[track_caller]
pub fn assert_noticed(notices: &Notices, word: &str) {
    let notices = worded(notices);
    assert!(notices.iter().any(|notice| notice.contains(word)), "{notices:?} lack {word:?}");
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64]) {
    let close = actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-13);
    assert!(close, "{actual:?} is not {expected:?}");
}

/// Loads a file of `fixtures/hard`, whose target is `y`, without preprocessing.
pub fn hard(file: &str, keys: &str) -> Result<Loaded> {
    load_from(&fixtures().join("hard"), &format!("train = '{file}', preprocess = 'none', target = 'y', {keys}"))
}

pub fn test_labels(loaded: Result<Loaded>) -> Vec<f64> {
    contents(&loaded.unwrap().test.unwrap()).1
}
