//! `predict`.

use std::fmt::Write;

use anyhow::Result;
use faer::MatRef;
use subspan_core::linalg::product;
use subspan_data::{FeatureStream, ReadOptions, SavedModel};
use subspan_message::Voice;

use super::args::Predict;
use super::bad_input;
use super::console::{emit, pass_on};

/// About how many numbers are held at once.
const BLOCK_VALUES: usize = 1 << 19;

pub fn predict(args: &Predict) -> Result<()> {
    let model = SavedModel::open(&args.model)?;
    let options: ReadOptions = toml::Table::try_from(&args.reading)?
        .try_into()
        .map_err(|error: toml::de::Error| bad_input(error.message()))?;
    let source = if args.file == "-" { "/dev/stdin" } else { &args.file };
    let mut stream = FeatureStream::open(source, &options, &model.columns, &model.preprocessing)?;
    let (d, k) = (model.weights.len(), model.k);
    let spread = product(
        MatRef::from_row_major_slice(&model.basis, d, k),
        MatRef::from_row_major_slice(&model.covariance_root, k, k),
    );

    // The header waits for the first block, so that a small bad file prints nothing.
    let (mut text, mut inputs, mut done, mut told) = (String::from("mean,sd\n"), Vec::new(), 0, 0);
    loop {
        let count = stream.read((BLOCK_VALUES / d).clamp(1, 4096), &mut inputs)?;
        pass_on(&stream.notices()[told..], Voice::Flags);
        told = stream.notices().len();
        if count == 0 {
            return if done == 0 { emit(&text) } else { Ok(()) };
        }
        let rows = MatRef::from_row_major_slice(&inputs[..count * d], count, d);
        let (means, sds) = subspan_core::predict(rows, &model.weights, spread.as_ref(), model.noise_sd);
        for (row, (mean, sd)) in means.into_iter().zip(sds).enumerate() {
            let mean = mean + model.preprocessing.label_mean();
            if rows[(row, 0)].is_nan() {
                // A row that `--missing drop-rows` leaves out keeps its place.
                text += ",\n";
            } else if mean.is_finite() && sd.is_finite() {
                writeln!(text, "{mean:?},{sd:?}")?;
            } else {
                return Err(bad_input(format!(
                    "{}, data row {}: its values are too large to predict from; check their units",
                    args.file,
                    done + row + 1
                )));
            }
        }
        emit(&std::mem::take(&mut text))?;
        done += count;
    }
}
