//! The recipe of the simulated sensors in examples/. Set `SUBSPAN_WRITE_EXAMPLES=1` to write the files again.
//!
//! Twenty sensors watch a curing oven, in four groups of five. Each group follows one large process variable. Strength
//! depends on those, and also on the oven's tilt in temperature from zone 1 to zone 5. The tilt is small in training,
//! so PCA puts it after the large variables, and it is larger and off centre in the test file.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::support::{Sandbox, assert_is_example, repository};

const ZONES: usize = 5;

/// Five sensors of one quantity.
struct Group {
    name: &'static str,
    mean: f64,
    /// The sd of the process variable, in the sensors' units.
    sd: f64,
    /// Each sensor's own noise, as a share of `sd`.
    noise: f64,
    /// The change in strength for one sd of the process variable.
    effect: f64,
}

const GROUPS: [Group; 4] = [
    Group { name: "temperature", mean: 180.0, sd: 6.0, noise: 0.08, effect: 2.0 },
    Group { name: "pressure", mean: 620.0, sd: 25.0, noise: 0.35, effect: 1.5 },
    Group { name: "humidity", mean: 45.0, sd: 5.0, noise: 0.45, effect: -1.0 },
    Group { name: "vibration", mean: 12.0, sd: 1.5, noise: 0.55, effect: 0.0 },
];

/// The mean and sd of the tilt, in degrees a zone.
struct Tilt(f64, f64);

fn batches(count: usize, Tilt(tilt_mean, tilt_sd): Tilt, random: &mut ChaCha8Rng) -> String {
    let mut normal = || random.sample::<f64, _>(StandardNormal);
    let mut text = String::new();
    for group in &GROUPS {
        text.extend((1..=ZONES).map(|zone| format!("{}_{zone},", group.name)));
    }
    text += "strength\n";
    for _ in 0..count {
        let tilt = tilt_mean + tilt_sd * normal();
        let mut strength = 50.0 - 2.5 * tilt + normal();
        for group in &GROUPS {
            let level = normal();
            strength += group.effect * level;
            for zone in 1..=ZONES {
                let lean = if group.name == "temperature" { tilt * (zone as f64 - 3.0) } else { 0.0 };
                text += &format!("{:.2},", group.mean + group.sd * (level + group.noise * normal()) + lean);
            }
        }
        text += &format!("{strength:.2}\n");
    }
    text
}

#[test]
fn the_example_files_are_what_the_recipe_gives() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for (name, count, tilt) in [("train", 300, Tilt(0.0, 0.5)), ("test", 100, Tilt(1.0, 1.0))] {
        assert_is_example(&format!("sensors-{name}.csv"), &batches(count, tilt, &mut random));
    }
}

/// What the guide says of this data.
#[test]
fn pca_misses_the_tilt_and_pls_finds_it() {
    let sandbox = Sandbox::new();
    sandbox.copy_in(&repository("examples"), "examples");
    let (train, test) = ("examples/sensors-train.csv", "examples/sensors-test.csv");
    let output = sandbox.succeeds(&["compare", train, "--test", test, "--target", "strength"]);
    assert!(!output.stderr.contains("warning"), "{}", output.stderr);

    let rows = sandbox.rows("results/sensors-train/results.csv");
    let at = |k: usize, projection: &str, metric: &str| rows.at("k", k).one(projection, metric).mean();
    let full = at(20, "full", "rmse");
    assert!(at(10, "pca", "rmse") > 2.0 * full);
    assert!(at(10, "pls", "rmse") < 1.1 * full);
    assert!(at(10, "gaussian", "kl") < at(10, "pca", "kl"));
}
