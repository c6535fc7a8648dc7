//! The recipe of the simulated grain in examples/. Set `SUBSPAN_WRITE_EXAMPLES=1` to write the files again.
//!
//! A spectrum is the sum of the absorption bands of a sample's constituents, on a baseline that drifts. The three samples
//! of a lot are nearly alike, and share their lot's error in the laboratory's protein value.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::support::{Sandbox, assert_is_example, assert_mentions, number_after, repository};

/// Each constituent's band: its centre and width in nm, and the sd of its height. Protein is first.
const BANDS: [(f64, f64, f64); 6] = [
    (2060.0, 70.0, 0.01),
    (1930.0, 90.0, 0.04),
    (2110.0, 110.0, 0.05),
    (1720.0, 50.0, 0.02),
    (1450.0, 80.0, 0.03),
    (2300.0, 60.0, 0.02),
];
const VARIETIES: [(&str, f64); 3] = [("durum", 0.8), ("spelt", 0.0), ("rye", -0.6)];

fn samples(lots: std::ops::Range<usize>, random: &mut ChaCha8Rng) -> String {
    let mut normal = || random.sample::<f64, _>(StandardNormal);
    let wavelengths = || (1300..2500).step_by(20);
    let mut text =
        format!("sample,lot,variety,{}protein\n", String::from_iter(wavelengths().map(|nm| format!("{nm},"))));
    for lot in lots {
        let ((variety, effect), levels, error) = (VARIETIES[lot % 3], BANDS.map(|_| normal()), 0.2 * normal());
        for letter in ['a', 'b', 'c'] {
            let (own, offset, slope) = (levels.map(|level| level + 0.1 * normal()), 0.02 * normal(), 0.01 * normal());
            text += &format!("L{lot}{letter},L{lot},{variety},");
            for nm in wavelengths().map(f64::from) {
                let band = |((centre, width, sd), level): (&(f64, f64, f64), f64)| {
                    sd * (5.0 + level) * (-0.5 * ((nm - centre) / width).powi(2)).exp()
                };
                let baseline = 0.3 + offset + slope * (nm - 1900.0) / 600.0;
                text += &format!("{:.4},", baseline + BANDS.iter().zip(own).map(band).sum::<f64>() + 3e-4 * normal());
            }
            text += &format!("{:.2}\n", 12.0 + 1.2 * own[0] + effect + error + 0.05 * normal());
        }
    }
    text
}

#[test]
fn the_example_files_are_what_the_recipe_gives() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    assert_is_example("grain.csv", &samples(1..51, &mut random));
    assert_is_example("grain-new.csv", &samples(51..91, &mut random));
}

/// What the guide says of this data.
#[test]
fn the_guide_shows_what_the_commands_print() {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("examples"), "examples");
    sandbox.will_not("compare examples/grain.csv --target protein", &["--drop sample"]);
    let guide = std::fs::read_to_string(repository("docs/your-data.md")).unwrap();
    let data = "examples/grain.csv --target protein --drop sample --groups lot";
    let compared = sandbox.does(&format!("compare {data} --cv 10")).stdout;
    let fitted = sandbox.does(&format!("fit {data} --k best --test examples/grain-new.csv --out grain.npz")).stdout;
    assert_mentions(&guide, &[compared.split_once("\n\nAt k").unwrap().0, &fitted]);
    let ungrouped = sandbox.does("fit examples/grain.csv --target protein --drop sample,lot --k best --out m.npz");
    let [with, without] = [&fitted, &ungrouped.stdout].map(|text| number_after(text, ": rmse = "));
    assert_mentions(&guide, &[&format!("from {with:.3} to {without:.3}")]);
}
