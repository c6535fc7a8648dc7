//! The metrics that an experiment can ask for.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Declares each metric once: its variant, its name in files, its axis label and its description.
macro_rules! metrics {
    ($($variant:ident, $name:literal, $axis:literal, $description:literal;)*) => {
        /// A score, as named in `metrics` and in `results.csv`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
        pub enum Metric {
            $(#[doc = $description] #[serde(rename = $name)] $variant,)*
        }

        impl Metric {
            /// Every metric, in the order of the documentation.
            pub const ALL: &[Metric] = &[$(Metric::$variant),*];

            /// The name in experiment files and results.
            pub fn name(self) -> &'static str {
                match self { $(Metric::$variant => $name,)* }
            }

            /// A label for an axis, with the unit.
            pub fn axis_label(self) -> &'static str {
                match self { $(Metric::$variant => $axis,)* }
            }

            /// One sentence on what it measures.
            pub fn description(self) -> &'static str {
                match self { $(Metric::$variant => $description,)* }
            }
        }
    };
}

metrics! {
    Kl, "kl", "KL divergence (nats)", "KL(projected ‖ full) between the joint predictives of the test labels.";
    KlMean, "kl_mean", "KL, mean part (nats)", "The part of kl that comes from the predictive mean.";
    KlCov, "kl_cov", "KL, covariance part (nats)", "The part of kl that comes from the predictive covariance.";
    KlFloor, "kl_floor", "KL floor (nats)", "No basis with k columns, at any scale, has a lower kl or kl_cov.";
    KlGain, "kl_gain", "KL gain over the baseline (nats)", "The baseline's kl minus this projection's, paired by trial. `baseline` adds it.";
    KlWin, "kl_win", "Share of trials won", "The share of trials whose kl is below the baseline's, a tie counting half.";
    KlReverse, "kl_reverse", "Reverse KL (nats)", "KL(full ‖ projected) between the joint predictives.";
    KlPointwise, "kl_pointwise", "Pointwise KL (nats a row)", "The mean over test rows of the one-dimensional KL(projected ‖ full).";
    Rmse, "rmse", "Test RMSE", "Root mean squared error on the test labels, in their own units.";
    Nll, "nll", "Test NLL (nats a row)", "Mean negative log density of a test label.";
    Coverage, "coverage", "Coverage of 95% intervals", "The share of test labels inside their 95% predictive intervals.";
    PcaOverlap, "pca_overlap", "Overlap with PCA", "Mean squared cosine of the principal angles to PCA's subspace of the same k.";
    VarianceKept, "variance_kept", "Share of the variance kept", "The sum of the predictive variances beyond the noise, over the full model's.";
    Accuracy, "accuracy", "Test accuracy", "For a classifying network: the share of test examples whose likeliest class is right.";
    CalibrationError, "calibration_error", "Calibration error", "For a classifying network: the mean gap between confidence and accuracy, in 15 bins of confidence.";
    PaperTheorem1, "paper_theorem_1", "Theorem 1 (nats)", "The paper's theorem 1 (equation 4): PCA's kl.";
    PaperEquation5, "paper_equation_5", "Equation 5 as printed (nats)", "The label-free part of the paper's equation 5, as printed: a raw Gaussian basis's expected kl_cov.";
    PaperEquation5Mended, "paper_equation_5_mended", "Equation 5 mended (nats)", "The same with the Woodbury sign and the log-determinant mended.";
    PaperAppendix9, "paper_appendix_9", "Appendix 9's f (nats)", "The closed form of the paper's appendix 9 for f: PCA's kl minus a raw Gaussian basis's, without labels.";
    PaperEquation8, "paper_equation_8", "Equation 8's limit (nats)", "The paper's equation 8: its limit of f for large labels as δ grows.";
}

/// Which value of a metric is best.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Best {
    /// The lowest.
    Lowest,
    /// The highest.
    Highest,
    /// The nearest to this.
    Nearest(f64),
}

impl Metric {
    /// The metric with this name.
    pub fn from_name(name: &str) -> Option<Metric> {
        Metric::ALL.iter().copied().find(|metric| metric.name() == name)
    }

    /// Whether it needs test labels. These metrics also get rows for the full model.
    pub fn is_held_out(self) -> bool {
        matches!(self, Metric::Rmse | Metric::Nll | Metric::Coverage | Metric::Accuracy | Metric::CalibrationError)
    }

    /// Whether it is a joint divergence or a part of one, so that it can share an axis with `kl`.
    pub fn is_in_nats(self) -> bool {
        use Metric::*;
        matches!(self, Kl | KlMean | KlCov | KlFloor | KlGain | KlReverse) || self.is_paper()
    }

    /// Whether it compares a projection with the baseline.
    pub fn is_paired(self) -> bool {
        matches!(self, Metric::KlGain | Metric::KlWin)
    }

    /// How far a value is from the best possible, up to a constant, and the slope of that in the value.
    pub fn loss(self, value: f64) -> (f64, f64) {
        match self.best() {
            Best::Lowest => (value, 1.0),
            Best::Highest => (-value, -1.0),
            Best::Nearest(aim) => ((value - aim).abs(), (value - aim).signum()),
        }
    }

    /// Which of its values is best.
    pub fn best(self) -> Best {
        match self {
            Metric::KlGain | Metric::KlWin | Metric::PcaOverlap | Metric::Accuracy => Best::Highest,
            Metric::Coverage => Best::Nearest(0.95),
            Metric::VarianceKept => Best::Nearest(1.0),
            _ => Best::Lowest,
        }
    }

    /// Whether it is one of the paper's closed forms, whose rows have the label `paper` and no other.
    pub fn is_paper(self) -> bool {
        self.name().starts_with("paper_")
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
