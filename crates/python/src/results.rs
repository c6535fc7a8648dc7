//! The numbers of a run.

use std::path::PathBuf;

use pyo3::prelude::*;
use subspan_engine::{refused, unknown};
use subspan_message::{Error, Voice};
use subspan_projection::host::read_options;
use subspan_report::{Format, answer_text, summary, verdict_tables, verdict_warnings};

use crate::calls::Call;
use crate::errors::{raise, raise_in};
use crate::kinds::Kinds;
use crate::settings::parse_table;

#[pyclass(frozen, module = "subspan._native")]
pub struct Results {
    pub inner: subspan_results::Results,
    pub input_paths: Vec<PathBuf>,
}

/// The sweep point, k, projection, metric, mean and standard error.
type Row<'a> = (usize, usize, &'a str, &'static str, f64, Option<f64>);

#[pymethods]
impl Results {
    /// Rebuilds pickled results from what `__getnewargs__` gave.
    #[new]
    fn unpickle(json: &str, input_paths: Vec<PathBuf>) -> PyResult<Results> {
        let unreadable = |error| raise(Error::data(format!("the pickled results are unreadable: {error}")));
        Ok(Results { inner: serde_json::from_str(json).map_err(unreadable)?, input_paths })
    }

    fn __getnewargs__(&self) -> (String, Vec<PathBuf>) {
        let mut json = serde_json::json!(self.inner);
        json["rows"] = serde_json::json!(self.inner.rows);
        (json.to_string(), self.input_paths.clone())
    }

    #[staticmethod]
    fn load(py: Python<'_>, dir: PathBuf) -> PyResult<Results> {
        Ok(Results {
            inner: py.detach(|| subspan_results::Results::open(&dir)).map_err(raise)?,
            input_paths: Vec::new(),
        })
    }

    fn save(&self, py: Python<'_>, call: &Call, dir: PathBuf) -> PyResult<()> {
        call.run(py, |_| subspan_report::save(&dir, &self.inner, &self.input_paths).map(drop))
    }

    /// Each figure's name and SVG.
    fn figures(&self, py: Python<'_>, call: &Call) -> PyResult<Vec<(String, String)>> {
        call.run(py, |_| subspan_report::draw_svg(&self.inner, &self.inner.figures()?))
    }

    /// The SVG of the figure with the JSON `keys`, and its notices.
    fn figure(&self, py: Python<'_>, call: &Call, keys: &str) -> PyResult<(String, Vec<String>)> {
        call.run(py, |_| {
            subspan_report::draw_one(&self.inner, read_options(parse_table(keys)?).map_err(|error| refused(&error))?)
        })
    }

    /// A table's text, and its warnings.
    fn table(
        &self,
        metrics: Vec<String>,
        filters: Vec<String>,
        format: &str,
        math: Option<bool>,
    ) -> PyResult<(String, Vec<String>)> {
        let format = match format {
            "latex" => Format::Latex,
            "markdown" => Format::Markdown,
            "csv" => Format::Csv,
            _ => return Err(raise(Error::setting("format", unknown("format", format, ["latex", "markdown", "csv"])))),
        };
        let table = subspan_report::table(&self.inner, &metrics, &filters, format, math).map_err(raise)?;
        Ok((table.text, table.warnings))
    }

    fn rows(&self) -> Vec<Row<'_>> {
        self.inner
            .rows
            .iter()
            .map(|row| (row.point, row.k, &*row.projection, row.metric.name(), row.mean, row.se))
            .collect()
    }

    /// Every trial's value in the row with this index.
    fn trials(&self, row: usize) -> Vec<f64> {
        self.inner.rows.get(row).map_or(Vec::new(), |row| row.trials.clone())
    }

    /// Raises what went wrong, if some sweep points failed.
    fn check(&self, kinds: &Kinds) -> PyResult<()> {
        self.inner.failure().map_or(Ok(()), |error| Err(raise_in(Voice::Keys, &error, kinds.raised.behind(&error))))
    }

    /// The JSON of the run's outline, sweep points, fitted sds and verdict.
    fn about(&self) -> String {
        let subspan_results::Results { outline, fits, verdict, failures, .. } = &self.inner;
        let values = |point| {
            let coordinates = outline.coordinates(point);
            Vec::from_iter(outline.swept().map(|(index, axis)| &axis.values[coordinates[index]]))
        };
        let keys = Vec::from_iter(outline.swept().map(|(_, axis)| &axis.key));
        let zipped_ks =
            outline.zipped_k().map(|_| Vec::from_iter((0..outline.points()).map(|at| outline.ks_at(at)[0])));
        let points = Vec::from_iter((0..outline.points()).map(values));
        serde_json::json!({ "outline": outline, "keys": keys, "points": points, "zipped_ks": zipped_ks, "failures": failures, "fits": fits, "verdict": verdict }).to_string()
    }

    fn warnings(&self) -> Vec<String> {
        let of_verdict =
            self.inner.verdict.iter().flat_map(|verdict| verdict_warnings(&self.inner, verdict, Voice::Arguments));
        of_verdict.chain(self.inner.worded_warnings(Voice::Arguments)).collect()
    }

    fn text(&self) -> String {
        let Some(verdict) = &self.inner.verdict else { return subspan_message::inert(&summary(&self.inner)) };
        let answer = answer_text(&self.inner, verdict, &self.warnings(), "subspan");
        subspan_message::inert(&format!("{answer}\n\n{}", verdict_tables(&self.inner, verdict, Voice::Arguments)))
    }
}

/// Writes a figure's SVG in the format that the file's name ends in.
#[pyfunction]
pub fn save_figure(py: Python<'_>, svg: &str, file: PathBuf) -> PyResult<()> {
    py.detach(|| subspan_report::FigureFile::new(&file)?.write(svg)).map_err(raise)
}
