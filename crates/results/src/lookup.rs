//! Finding rows, points and figures in results.

use serde::Deserialize;

use crate::{Error, Figure, Metric, Outline, Results, Row, Value};

impl Results {
    /// The row with these keys. It is found by bisection, so the rows must be in order of point.
    pub fn find(&self, point: usize, k: usize, projection: &str, metric: Metric) -> Option<&Row> {
        let rows = self.rows_at(point);
        let is_wanted = |row: &&Row| row.k == k && row.metric == metric && row.projection == projection;
        let from_k = &rows[rows.partition_point(|row| row.k < k)..];
        from_k.iter().take_while(|row| row.k == k).find(is_wanted).or_else(|| rows.iter().find(is_wanted))
    }

    /// The rows of one sweep point.
    pub fn rows_at(&self, point: usize) -> &[Row] {
        let from_point = &self.rows[self.rows.partition_point(|row| row.point < point)..];
        &from_point[..from_point.partition_point(|row| row.point == point)]
    }

    /// The error that names the sweep points that failed, if any did.
    pub fn failure(&self) -> Option<subspan_message::Error> {
        const MOST_NAMED: usize = 5;
        let (first, count) = (self.failures.first()?, self.failures.len());
        let mut problem =
            format!("{count} of {} sweep points failed, and the others are finished", self.outline.points());
        self.failures.iter().take(MOST_NAMED).for_each(|failed| problem += &format!("; {}", failed.message));
        if count > MOST_NAMED {
            problem += &format!("; and {} more, which a saved run.json names", count - MOST_NAMED);
        }
        Some(subspan_message::Error::new(first.kind.unwrap_or(subspan_message::ErrorKind::Numerical), problem))
    }

    /// The `[[figure]]` tables of the stored experiment.
    pub fn figures(&self) -> Result<Vec<Figure>, Error> {
        #[derive(Deserialize)]
        struct Experiment {
            #[serde(default)]
            figure: Vec<Figure>,
        }
        let experiment = crate::parse_table(&self.experiment).map_err(Error::Figures)?.try_into::<Experiment>();
        experiment.map(|experiment| experiment.figure).map_err(|error| Error::Figures(error.to_string()))
    }
}

impl Outline {
    /// The sweep point with these indices, the inverse of [`Outline::coordinates`]. Further indices are ignored.
    pub fn point_at(&self, coordinates: &[usize]) -> usize {
        self.axes.iter().zip(coordinates).fold(0, |point, (axis, index)| point * axis.values.len() + index)
    }
}

impl Value {
    /// The number, if it is one.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Value::Number(number) => Some(*number),
            _ => None,
        }
    }
}
