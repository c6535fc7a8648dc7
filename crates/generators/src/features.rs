//! The distribution of the rows of `shifted`, before any shift.

use faer::Mat;
use rand::RngExt;
use rand_distr::ChiSquared;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subspan_generator::{Error, MatrixFile, Random, Result};

use crate::require;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Features {
    Gaussian,
    StudentT,
}

/// The features' sds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of numbers, or the name of a file of them")]
pub(crate) enum Spectrum {
    List(Vec<f64>),
    File(MatrixFile),
}

impl Spectrum {
    pub fn sds(&self) -> Result<Vec<f64>> {
        let sds = match self {
            Spectrum::List(sds) => sds.clone(),
            Spectrum::File(file) => {
                let matrix = file.matrix()?;
                let (rows, columns) = matrix.shape();
                require(rows.min(columns) == 1, "spectrum", format!("it is {rows}×{columns}; give one row or column"))?;
                matrix.col_iter().flat_map(|column| column.iter().copied()).collect()
            }
        };
        require(sds.iter().all(|&sd| sd >= 0.0), "spectrum", "give sds of 0 or more")?;
        require(sds.iter().any(|&sd| sd > 0.0), "spectrum", "give at least one sd above 0").map(|()| sds)
    }
}

/// Features i and j have the correlation ρ^|i−j|. Drawn row by row, so that more rows leave the first as they were.
pub(crate) fn normal_rows(rows: usize, sds: &[f64], correlation: f64, mut random: Random) -> Mat<f64> {
    let (mut out, fresh) = (Mat::zeros(rows, sds.len()), (1.0 - correlation * correlation).sqrt());
    for i in 0..rows {
        let mut standard = 0.0;
        for (j, sd) in sds.iter().enumerate() {
            standard = if j == 0 { random.normal() } else { correlation * standard + fresh * random.normal() };
            out[(i, j)] = sd * standard;
        }
    }
    out
}

/// Makes Gaussian rows multivariate Student-t with the same covariance, by one factor for each row.
pub(crate) fn give_heavy_tails(rows: &mut Mat<f64>, dof: f64, mut random: Random) -> Result<()> {
    let squares = ChiSquared::new(dof).map_err(|error| Error::option("features_dof", error.to_string()))?;
    for row in rows.row_iter_mut() {
        let factor = ((dof - 2.0) / random.sample(squares)).sqrt();
        row.iter_mut().for_each(|entry| *entry *= factor);
    }
    Ok(())
}
