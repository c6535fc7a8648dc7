//! How far new rows lie from a model's training rows.

/// How far each new row lies from a model's training rows, by the distances T² and Q.
///
/// A row that is [`outside`](Self::outside) is unlike the training rows, so its prediction may be far off.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub(super) target: String,
    pub(super) limits: [f64; 2],
    pub(super) t2: Vec<f64>,
    pub(super) q: Vec<f64>,
    pub(super) outside: Vec<bool>,
}

impl Diagnosis {
    /// Hotelling's T²: each row's squared Mahalanobis distance from the training rows, within the subspace.
    pub fn t2(&self) -> &[f64] {
        &self.t2
    }

    /// Q: each preprocessed row's squared distance from the subspace.
    pub fn q(&self) -> &[f64] {
        &self.q
    }

    /// Whether each row's T² or Q is beyond its limit. By chance, this holds for about 5% of ordinary rows.
    pub fn outside(&self) -> &[bool] {
        &self.outside
    }

    /// The T² above which a row counts as outside.
    pub fn t2_limit(&self) -> f64 {
        self.limits[0]
    }

    /// The Q above which a row counts as outside.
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
