//! Each conformance check fails for a generator that is broken in just that way.

use std::sync::atomic::{AtomicUsize, Ordering};

use subspan_generator::faer::{Mat, MatRef};
use subspan_generator::{
    Declaration, Draws, Error, Generator, Part, Result, Side, Sizes, conformance, options, subspan_projection,
};

options! {
    /// Uniform rows, with one fault.
    struct Broken {
        /// Which.
        fault: String = String::new(),
        /// It stretches the test rows.
        stretch: f64 = 1.0,
    }
}

static CALLS: AtomicUsize = AtomicUsize::new(0);

impl Generator for Broken {
    fn sizes(&self) -> Result<Sizes> {
        Ok(Sizes::new(4, 4, if self.fault == "no features" { 0 } else { 3 }).with_reference_rows(4))
    }

    fn inputs(&self, side: Side, draws: &Draws) -> Result<Mat<f64>> {
        let is_test = side == Side::Test && self.fault != "one stream";
        let mut random = draws.stream(match side {
            Side::Reference if self.fault == "test rows again" => "test rows",
            Side::Reference => "reference rows",
            _ if is_test => "test rows",
            _ => "training rows",
        });
        let stretch = if is_test || self.fault == "stale inputs" { self.stretch } else { 1.0 };
        let mut rows = Mat::from_fn(4, 3, |_, _| stretch * random.uniform());
        match self.fault.as_str() {
            "error" => return Err(Error::new("no rows today")),
            "panic" => panic!("no rows today"),
            "few rows" => rows.truncate(2, 3),
            "few reference rows" if side == Side::Reference => rows.truncate(2, 3),
            "infinite input" => rows[(1, 1)] = f64::INFINITY,
            "state" => rows[(1, 1)] = CALLS.fetch_add(1, Ordering::Relaxed) as f64,
            _ => {}
        }
        Ok(rows)
    }

    fn labels(&self, _: Side, _: MatRef<'_, f64>, _: &Draws) -> Result<Vec<f64>> {
        Ok(match self.fault.as_str() {
            "few labels" => vec![0.0],
            "NaN label" => vec![f64::NAN; 4],
            "stale labels" => vec![self.stretch; 4],
            _ => vec![0.0; 4],
        })
    }

    fn declaration(&self) -> Declaration {
        match self.fault.as_str() {
            "state" | "NaN label" => Declaration::new(),
            "misspelt" => Declaration::new().ignores(Part::Labels, ["strech"]),
            _ => Declaration::new().ignores(Part::TrainInputs, ["stretch"]).ignores(Part::Labels, ["stretch"]),
        }
    }
}

#[test]
fn each_fault_fails_its_own_check() {
    conformance::check(&Broken::default()).unwrap();
    for (check, faults) in [
        ("runs", &["error", "panic", "no features"][..]),
        ("shape", &["few rows", "few reference rows", "few labels"]),
        ("finite", &["infinite input", "NaN label"]),
        ("same-seed", &["state"]),
        ("fresh-rows", &["one stream", "test rows again"]),
        ("sharing", &["stale inputs", "stale labels", "misspelt"]),
    ] {
        for &fault in faults {
            let failures = conformance::check(&Broken { fault: fault.into(), ..Broken::default() }).unwrap_err();
            assert_eq!(Vec::from_iter(failures.names()), [check], "{fault}: {failures}");
        }
    }
}
