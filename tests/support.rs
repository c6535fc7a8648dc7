//! A scratch folder to run the real binary in, and its results as rows.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The binary under test.
pub const BINARY: &str = env!("CARGO_BIN_EXE_subspan");

/// The flags with which `fit` gives the projected model as `compare` scores it.
pub const PROJECTED: &str = "--variance subspace --no-calibrate";

/// A path from the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap().join(path)
}

/// Checks a file in examples/ against its recipe's `text`. With `SUBSPAN_WRITE_EXAMPLES=1` it writes the file first.
pub fn assert_is_example(name: &str, text: &str) {
    let path = repository("examples").join(name);
    if std::env::var_os("SUBSPAN_WRITE_EXAMPLES").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let committed = std::fs::read_to_string(&path).unwrap();
    assert!(committed.lines().eq(text.lines()), "{} differs; set SUBSPAN_WRITE_EXAMPLES=1", path.display());
}

/// The public data sets, which are not in the repository.
pub fn shared_data() -> PathBuf {
    repository("../shared/data").canonicalize().expect("the public data sets belong in ../shared/data")
}

#[track_caller]
pub fn assert_close(what: &str, got: f64, expected: f64, rtol: f64) {
    assert!((got - expected).abs() <= 1e-11 + rtol * expected.abs(), "{what}: got {got:e}, expected {expected:e}");
}

#[track_caller]
pub fn assert_all_close(what: &str, got: &[f64], expected: &[f64], rtol: f64) {
    assert_eq!(got.len(), expected.len(), "{what}");
    got.iter().zip(expected).for_each(|(got, expected)| assert_close(what, *got, *expected, rtol));
}

/// The number that follows `lead` in some text.
#[track_caller]
pub fn number_after(text: &str, lead: &str) -> f64 {
    let (_, rest) = text.split_once(lead).unwrap_or_else(|| panic!("{lead:?} is not in:\n{text}"));
    rest.split([',', ' ', '\n']).next().unwrap().parse().unwrap()
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// A command's arguments, split as a shell would.
pub fn shell_words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap()
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Output {
        let output = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// An empty working folder.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Copies a file or a folder in, under `name`.
    pub fn copy_in(&self, from: &Path, name: &str) {
        if from.is_file() {
            return self.write(name, std::fs::read(from).unwrap());
        }
        for entry in from.read_dir().unwrap().map(Result::unwrap) {
            self.copy_in(&entry.path(), &format!("{name}/{}", entry.file_name().to_str().unwrap()));
        }
    }

    /// The binary, ready to start here.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn succeeds(&self, args: &[&str]) -> Output {
        let output = Output::of(&mut self.command(args));
        assert_eq!(output.code, Some(0), "{args:?} failed:\n{}", output.stderr);
        output
    }

    /// As [`succeeds`](Self::succeeds), with the arguments written as in a shell.
    #[track_caller]
    pub fn does(&self, command: &str) -> Output {
        self.succeeds(&Vec::from_iter(shell_words(command).iter().map(String::as_str)))
    }

    /// As [`refuses`](Self::refuses), likewise.
    #[track_caller]
    pub fn will_not(&self, command: &str, parts: &[&str]) {
        self.refuses(&Vec::from_iter(shell_words(command).iter().map(String::as_str)), parts);
    }

    /// The CSV that a command prints.
    #[track_caller]
    pub fn prints(&self, command: &str) -> Rows {
        self.write("printed.csv", self.does(command).stdout);
        self.rows("printed.csv")
    }

    /// It must exit with 2, and mention each of `parts`.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], parts: &[&str]) {
        let output = Output::of(&mut self.command(args));
        assert_eq!(output.code, Some(2), "{args:?} was not refused as bad input:\n{}", output.stderr);
        assert_mentions(&output.stderr, parts);
    }

    /// Runs an experiment's text, with more arguments, into the folder `out`.
    #[track_caller]
    pub fn run(&self, experiment: &str, more: &[&str]) -> Rows {
        self.write("experiment-under-test.toml", experiment);
        self.succeeds(&[&["run", "experiment-under-test.toml", "--out", "out"], more].concat());
        self.rows("out/results.csv")
    }

    pub fn rows(&self, name: &str) -> Rows {
        Rows::read(&self.path(name))
    }
}

/// One line of a CSV file, by column.
#[derive(Clone, Debug, PartialEq)]
pub struct Row(BTreeMap<String, String>);

impl Row {
    #[track_caller]
    pub fn text(&self, column: &str) -> &str {
        self.0.get(column).unwrap_or_else(|| panic!("no column {column} in {self:?}"))
    }

    #[track_caller]
    pub fn number(&self, column: &str) -> f64 {
        self.text(column).parse().unwrap()
    }

    pub fn mean(&self) -> f64 {
        self.number("mean")
    }

    pub fn se(&self) -> f64 {
        self.number("se")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rows(pub Vec<Row>);

impl Rows {
    pub fn read(path: &Path) -> Rows {
        Rows(csv::Reader::from_path(path).unwrap().deserialize().map(|row| Row(row.unwrap())).collect())
    }

    /// The rows whose column has this value. Numbers are compared as numbers.
    pub fn at(&self, column: &str, value: impl ToString) -> Rows {
        let value = value.to_string();
        let is_same = |text: &str| text == value || text.parse::<f64>().is_ok_and(|number| Ok(number) == value.parse());
        Rows(self.0.iter().filter(|row| is_same(row.text(column))).cloned().collect())
    }

    /// The rows of one projection and metric.
    pub fn curve(&self, projection: &str, metric: &str) -> Rows {
        self.at("projection", projection).at("metric", metric)
    }

    /// The only row of a projection and metric.
    #[track_caller]
    pub fn one(&self, projection: &str, metric: &str) -> Row {
        let mut rows = self.curve(projection, metric).0;
        assert_eq!(rows.len(), 1, "rows of {projection} and {metric}");
        rows.remove(0)
    }

    pub fn numbers(&self, column: &str) -> Vec<f64> {
        self.0.iter().map(|row| row.number(column)).collect()
    }

    pub fn texts(&self, column: &str) -> Vec<&str> {
        self.0.iter().map(|row| row.text(column)).collect()
    }

    pub fn means(&self) -> Vec<f64> {
        self.0.iter().map(Row::mean).collect()
    }
}
