//! Tables as people build them: a few measurements, and columns that are worked out from those.

use std::ops::Range;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

pub const TEST_ROWS: usize = 6;
const MEASUREMENTS: usize = 4;

/// How the numbers were written down.
#[derive(Clone, Copy)]
pub enum Digits {
    Decimals(usize),
    Significant(usize),
}

impl Digits {
    fn round(self, value: f64) -> f64 {
        match self {
            Digits::Decimals(decimals) => format!("{value:.decimals$}"),
            Digits::Significant(digits) => format!("{value:.*e}", digits - 1),
        }
        .parse()
        .unwrap()
    }
}

/// The training rows, then the test rows.
pub struct Table {
    pub columns: Vec<Vec<f64>>,
    pub labels: Vec<f64>,
}

impl Table {
    /// Only a table that will be centred gets offsets as large as times since 1970.
    pub fn draw(
        training_rows: usize,
        derived: usize,
        digits: Digits,
        is_centred: bool,
        random: &mut ChaCha8Rng,
    ) -> Table {
        let rows = training_rows + TEST_ROWS;
        let mut noise = || Vec::from_iter((0..rows).map(|_| random.sample::<f64, _>(StandardNormal)));
        let (draws, errors): (Vec<Vec<f64>>, _) = ((0..MEASUREMENTS).map(|_| noise()).collect(), noise());
        let each_row = |value: &dyn Fn(usize) -> f64| Vec::from_iter((0..rows).map(|row| digits.round(value(row))));
        // Positive and skewed, as amounts are.
        let amounts: Vec<Vec<f64>> =
            (0..MEASUREMENTS).map(|at| each_row(&|row| (5 + 3 * at) as f64 * (0.3 * draws[at][row]).exp())).collect();
        let mut columns = amounts.clone();
        for _ in 0..derived {
            let (first, step) = (random.random_range(0..MEASUREMENTS), random.random_range(1..MEASUREMENTS));
            let (a, b) = (&amounts[first], &amounts[(first + step) % MEASUREMENTS]);
            let total = |row: usize| amounts.iter().map(|amount| amount[row]).sum::<f64>();
            match random.random_range(0..8) {
                0 => columns.push(each_row(&total)),
                1 => columns.push(each_row(&|row| a[row] - b[row])),
                2 => columns.push(each_row(&|row| a[row] + 273.15)),
                3 => columns.push(each_row(&|row| a[row] * 1.8 + 32.0)),
                4 => columns.push(each_row(&|row| a[row] / 2.54)),
                5 => columns.push(each_row(&|row| a[row] + if is_centred { 1.7e9 } else { 1e5 })),
                6 => columns.extend(amounts.iter().map(|amount| each_row(&|row| amount[row] / total(row)))),
                _ => {
                    columns.extend((0..3).map(|level| each_row(&|row| f64::from([0, 0, 0, 1, 1, 2][row % 6] == level))))
                }
            }
        }
        let labels =
            each_row(&|row| 0.8 * amounts[0][row] - 0.5 * amounts[1][row] + 0.2 * amounts[3][row] + errors[row]);
        Table { columns, labels }
    }

    pub fn training_rows(&self) -> usize {
        self.labels.len() - TEST_ROWS
    }

    pub fn csv(&self, order: &[usize], rows: Range<usize>) -> String {
        let header: String = order.iter().map(|column| format!("x{column},")).collect();
        let line = |row: usize| {
            let features: String = order.iter().map(|&column| format!("{:?},", self.columns[column][row])).collect();
            format!("{features}{:?}\n", self.labels[row])
        };
        format!("{header}y\n{}", rows.map(line).collect::<String>())
    }
}
