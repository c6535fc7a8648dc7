//! How far new rows lie from a model's training rows.

/// T², Q and a flag for each row. A flagged row is unlike the training rows, so its prediction may be far off.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub(super) target: String,
    pub(super) limits: [f64; 2],
    pub(super) t2: Vec<f64>,
    pub(super) q: Vec<f64>,
    pub(super) outside: Vec<bool>,
}

impl Diagnosis {
    /// The squared Mahalanobis distance of each row's coordinates, among those of the training rows.
    pub fn t2(&self) -> &[f64] {
        &self.t2
    }

    /// The squared length of what the coordinates leave of each preprocessed row.
    pub fn q(&self) -> &[f64] {
        &self.q
    }

    /// Whether each row is beyond either limit. About 5% of the rows that are like the training rows are.
    pub fn outside(&self) -> &[bool] {
        &self.outside
    }

    /// The limit of T².
    pub fn t2_limit(&self) -> f64 {
        self.limits[0]
    }

    /// The limit of Q.
    pub fn q_limit(&self) -> f64 {
        self.limits[1]
    }

    /// Draws Q against T², in a file whose name ends in `.svg`, `.png` or `.pdf`.
    #[cfg(feature = "figures")]
    pub fn save_figure(&self, path: impl AsRef<std::path::Path>) -> super::Result<()> {
        let mut panel = subspan_report::Scatter::new(&self.target, self.limits);
        (0..self.t2.len()).for_each(|row| panel.add([self.t2[row], self.q[row]], self.outside[row]));
        let file = subspan_report::FigureFile::new(path.as_ref());
        file.and_then(|file| file.write(&subspan_report::draw_distances(&[panel])?)).map_err(super::Error::of)
    }
}
