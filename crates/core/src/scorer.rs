//! The one scorer. Experiments, the library and plugins all come through here.
//!
//! It takes any [`Approximation`]. A basis has two fast paths: a whole curve over k at once, and a trial in each SIMD lane.

use faer::{Mat, MatRef};

use crate::approximation::Subspace;
use crate::divergence::{divergences, mean_divergence, share_kept};
use crate::images::{Images, KnownImages};
use crate::lanes::{self, LaneDesign, LanePosteriors, LanePredictives, Lanes};
use crate::linalg::{column, into_scaled, scaled};
use crate::{
    Approximation, ClassScores, FullModel, GivenProblem, HeldOut, Lazy, Mean, Predictive, Problem, ProjectedPosterior,
    ProjectedPredictive, Result, Side, TestRows,
};

/// The scores to compute. Each costs work of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// `kl_mean` and `kl_cov`.
    pub divergence: bool,
    /// `kl_reverse`.
    pub reverse: bool,
    /// `kl_pointwise` and the held-out scores, which take a pass over the test rows.
    pub rows: bool,
    /// `pca_overlap`.
    pub overlap: bool,
    /// `variance_kept`.
    pub variance: bool,
}

impl Wanted {
    /// All that compares a subspace with the full model.
    pub const AGAINST_FULL: Wanted =
        Wanted { divergence: true, reverse: true, rows: true, overlap: false, variance: true };
}

/// What an approximation loses. A score that was not wanted is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scores {
    /// The part of KL(projected ‖ full) that comes from the mean.
    pub kl_mean: f64,
    /// The part of KL(projected ‖ full) that comes from the covariance.
    pub kl_cov: f64,
    /// KL(full ‖ projected).
    pub kl_reverse: f64,
    /// The mean over test rows of the one-dimensional KL(projected ‖ full).
    pub kl_pointwise: f64,
    /// The scores against the test labels, if there are any.
    pub held_out: Option<HeldOut>,
    /// The mean squared cosine of the principal angles to PCA's subspace.
    pub pca_overlap: f64,
    /// The sum of the predictive variances beyond the noise, over the full model's.
    pub variance_kept: f64,
    /// The scores against the test labels, if those are classes.
    pub classes: Option<ClassScores>,
    /// Whether the approximation gave only each example's covariance, so that `kl_mean`, `kl_cov` and `kl_reverse` are
    /// unknown.
    pub lacks_joint: bool,
}

impl Scores {
    /// KL(projected ‖ full) between the joint predictives.
    pub fn kl(&self) -> f64 {
        self.kl_mean + self.kl_cov
    }
}

/// Where the steps that no label changes are kept. A caller that scores one basis again hands in the same cells.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    /// Depends on the basis, the training inputs and the sds.
    pub posterior: &'a Lazy<ProjectedPosterior>,
    /// Depends on the posterior, the test inputs and the ks.
    pub predictive: &'a Lazy<ProjectedPredictive>,
    /// Depends on the basis, the training inputs and the ks.
    pub overlap: &'a Lazy<Vec<f64>>,
}

/// As [`Steps`], for a batch of trials.
#[derive(Clone, Copy)]
pub struct BatchSteps<'a> {
    /// Depends on the inputs and the sds.
    pub design: &'a Lazy<LaneDesign>,
    /// Depends on the training rows with their labels.
    pub labels: &'a Lazy<Lanes>,
    /// Depends on the design and the labels.
    pub full_means: &'a Lazy<Lanes>,
    /// Depends on the bases, the training inputs and the sds.
    pub posteriors: &'a Lazy<LanePosteriors>,
    /// Depends on the posteriors, the test inputs and the ks.
    pub predictives: &'a Lazy<LanePredictives>,
    /// Depends on the posteriors and the labels.
    pub means: &'a Lazy<Lanes>,
}

/// `variance_kept`, from the blocks of an approximation and those of the full model.
fn variance_kept(blocks: [Mat<f64>; 2]) -> f64 {
    let [kept, whole] = blocks.map(|blocks| (0..blocks.nrows()).map(|i| blocks[(i, i % blocks.ncols())]).sum());
    share_kept(kept, whole)
}

/// Scores bases at several k at once, for the price of the largest.
#[derive(Clone, Copy, Debug)]
pub struct Scorer<'a> {
    /// The sizes to score at: ascending, and ending at the basis's number of columns.
    pub ks: &'a [usize],
    /// The scores to compute.
    pub wanted: Wanted,
    /// The inputs at which the joint predictives are compared. Scores by rows are always of the test rows.
    pub at: Side,
}

impl Scorer<'_> {
    /// The scores of any approximation, from its predictive of the test rows.
    pub fn score_any(problem: &dyn Problem, approximation: &dyn Approximation, wanted: Wanted) -> Result<Scores> {
        let is_joint = approximation.is_joint() && (wanted.divergence || wanted.reverse);
        let (approximate, full) =
            (approximation.predictive(problem, is_joint)?, FullModel.predictive(problem, is_joint)?);
        let (noise, size) = (problem.sds()?.noise(), problem.inputs(Side::Test)?.block());
        let gap = Vec::from_iter(
            approximate.mean.iter().zip(&full.mean).map(|(approximate, full)| (approximate - full) / noise),
        );
        let blocks = [&approximate, &full].map(|of| of.blocks(size, noise));
        let mut scores = problem.test_rows()?.score_blocks(&gap, blocks[0].as_ref(), blocks[1].as_ref())?;
        (scores.variance_kept, scores.lacks_joint) = (variance_kept(blocks), !approximation.is_joint());
        if is_joint {
            let [approximate, full] = [approximate, full].map(|of| into_scaled(of.covariance, noise.powi(-2)));
            [scores.kl_mean, scores.kl_cov, scores.kl_reverse] = divergences(approximate, full, &gap)?;
        }
        Ok(scores)
    }

    /// The scores of a predictive, where a network's full model is known only by each example's `exact` block, one
    /// below the other.
    pub fn score_by_blocks(approximate: &Predictive, exact: Mat<f64>, noise: f64) -> Result<Scores> {
        let (approximate, size) = (approximate.checked(exact.nrows(), exact.ncols(), noise)?, exact.ncols());
        let gap = Vec::from_iter(approximate.mean.iter().map(|mean| mean / noise));
        let blocks = [approximate.blocks(size, noise), into_scaled(exact, noise.powi(-2))];
        let kl_pointwise = mean_divergence(&gap, blocks[0].as_ref(), blocks[1].as_ref())?;
        Ok(Scores { kl_pointwise, variance_kept: variance_kept(blocks), lacks_joint: true, ..Scores::default() })
    }

    /// The scores at each k of a basis that is known only by the `train` rows and the `test` rows times it.
    pub fn score_images(&self, problem: &dyn Problem, train: MatRef<'_, f64>, test: Mat<f64>) -> Result<Vec<Scores>> {
        let sds = problem.sds()?;
        let posterior = ProjectedPosterior::of_image(scaled(train, sds.noise().recip()), sds)?;
        let labels = (problem.mean() != Mean::Full).then(|| problem.labelled()?.labels()).transpose()?;
        let (root, weights) = (posterior.whiten(test), labels.map(|labels| posterior.whitened(labels)));
        let first = |k: usize| Subspace { root: root.subcols(0, k), weights: weights.as_ref().map(|all| &all[..k]) };
        self.ks.iter().map(|&k| Scorer::score_any(problem, &first(k), self.wanted)).collect()
    }

    /// The scores at each k. The d×k basis is used as given, so its scale matters.
    pub fn score(&self, problem: &dyn Problem, basis: MatRef<'_, f64>) -> Result<Vec<Scores>> {
        self.score_among(problem, basis, None)
    }

    /// As [`score`](Self::score), for one of several bases that may start alike.
    pub fn score_among(
        &self,
        problem: &dyn Problem,
        basis: MatRef<'_, f64>,
        images: Option<&KnownImages>,
    ) -> Result<Vec<Scores>> {
        let (posterior, predictive, overlap) = &Default::default();
        self.score_basis(problem, &Images::new(basis, images), Steps { posterior, predictive, overlap })
    }

    /// Only a basis's scores against the test labels, which need nothing of the full model unless the full mean is
    /// kept.
    pub fn held_out(
        &self,
        problem: &GivenProblem,
        basis: MatRef<'_, f64>,
        known: &KnownImages,
    ) -> Result<Vec<HeldOut>> {
        let (train, test, sds) = (problem.train(), problem.test(), problem.sds()?);
        let images = Images::new(basis, Some(known));
        let posterior = ProjectedPosterior::of(train, &images, sds)?;
        let (means, whitened) = match problem.mean() {
            Mean::Full => (problem.test_rows()?, None),
            _ => {
                let [means, variances] = [0.0, 1.0].map(|each| vec![each; test.count()]);
                (&TestRows::given(test, sds.noise(), &means, &variances)?, Some(posterior.whitened_mean(train)?))
            }
        };
        let scores = means.score(&posterior, &images, whitened.as_deref(), self.ks)?;
        Ok(scores.into_iter().filter_map(|scores| scores.held_out).collect())
    }

    /// The same as [`score`](Self::score), with any `steps` that were taken before.
    pub fn score_with(&self, problem: &dyn Problem, basis: MatRef<'_, f64>, steps: Steps<'_>) -> Result<Vec<Scores>> {
        self.score_basis(problem, &Images::new(basis, None), steps)
    }

    fn score_basis(&self, problem: &dyn Problem, images: &Images<'_>, steps: Steps<'_>) -> Result<Vec<Scores>> {
        let (Scorer { ks, wanted, at }, basis) = (*self, images.basis);
        let posterior =
            || steps.posterior.get(|| ProjectedPosterior::of(problem.inputs(Side::Train)?, images, problem.sds()?));
        let predictive = || {
            steps.predictive.get(|| {
                // The basis comes first, since another thread may be working out the full predictive meanwhile.
                let posterior = posterior()?;
                ProjectedPredictive::new(problem.predictive(at)?, posterior, images, ks)
            })
        };
        let mut scores = vec![Scores::default(); ks.len()];
        let mut set = |field: fn(&mut Scores) -> &mut f64, curve: &[f64]| {
            scores.iter_mut().zip(curve).for_each(|(scores, &value)| *field(scores) = value);
        };
        if wanted.overlap {
            let overlap = steps.overlap.get(|| problem.inputs(Side::Train)?.overlap(basis, ks))?;
            set(|scores| &mut scores.pca_overlap, overlap);
        }
        let has_own_mean = problem.mean() != Mean::Full && (wanted.divergence || wanted.reverse || wanted.rows);
        let own_mean = if has_own_mean { Some(posterior()?.whitened_mean(problem.labelled()?)?) } else { None };
        let means = || {
            own_mean.as_deref().map(|subspace_mean| problem.full_mean(at).map(|full| (full, subspace_mean))).transpose()
        };
        if wanted.divergence {
            set(|scores| &mut scores.kl_cov, predictive()?.kl_cov());
            if let Some((full, subspace_mean)) = means()? {
                set(
                    |scores| &mut scores.kl_mean,
                    &predictive()?.kl_mean(problem.predictive(at)?, full, subspace_mean)?,
                );
            }
        }
        if wanted.reverse {
            set(|scores| &mut scores.kl_reverse, &predictive()?.kl_reverse(problem.predictive(at)?, means()?)?);
        }
        if wanted.variance {
            set(|scores| &mut scores.variance_kept, &predictive()?.variance_kept(problem.predictive(at)?));
        }
        if wanted.rows {
            let posterior = posterior()?;
            for (scores, rows) in
                scores.iter_mut().zip(problem.test_rows()?.score(posterior, images, own_mean.as_deref(), ks)?)
            {
                (scores.kl_pointwise, scores.held_out, scores.classes) =
                    (rows.kl_pointwise, rows.held_out, rows.classes);
            }
        }
        Ok(scores)
    }

    /// The most trials in a batch, which is the number of SIMD lanes on this CPU.
    pub fn batch_size() -> usize {
        lanes::width()
    }

    /// Whether a batch is the faster way for n training rows, m test rows, d features and k columns.
    pub fn suits_batch(n: usize, m: usize, d: usize, k: usize) -> bool {
        lanes::suits(n, m, d, k)
    }

    /// The divergence alone, for a batch of small `trials` that differ only in their labels and their bases.
    ///
    /// `basis` gives a trial's basis by its index. `found` gets a trial's index, a k's index, and the scores.
    pub fn score_batch<'b>(
        &self,
        trials: &[impl Problem],
        basis: impl Fn(usize) -> Result<MatRef<'b, f64>>,
        steps: BatchSteps<'_>,
        mut found: impl FnMut(usize, usize, Scores),
    ) -> Result<()> {
        let (first, ks) = (&trials[0], self.ks);
        // Spare lanes repeat the last trial, so that a step that no trial changes is whole for later batches.
        let each_lane = || (0..lanes::width()).map(|lane| (lane, lane.min(trials.len() - 1)));
        let design = steps.design.get(|| LaneDesign::new(first.inputs(Side::Train)?, first.predictive(self.at)?))?;
        let posteriors = steps.posteriors.get(|| {
            let mut bases = Lanes::zeros(first.inputs(Side::Train)?.width(), ks[ks.len() - 1]);
            for (lane, trial) in each_lane() {
                bases.set(lane, basis(trial)?);
            }
            Ok(design.posteriors(bases))
        })?;
        let predictives = steps.predictives.get(|| design.predictives(posteriors, ks))?;
        let mut kl_mean = None;
        if first.mean() != Mean::Full {
            let labels = steps.labels.get(|| {
                let mut labels = Lanes::zeros(first.labelled()?.label_coordinates()?.len(), 1);
                for (lane, trial) in each_lane() {
                    labels.set(lane, column(trials[trial].labelled()?.label_coordinates()?));
                }
                Ok(labels)
            })?;
            let full = steps.full_means.get(|| Ok(design.full_means(labels)))?;
            let subspace_means = steps.means.get(|| Ok(design.whitened_means(posteriors, labels)))?;
            kl_mean = Some(design.kl_mean(predictives, full, subspace_means, ks)?);
        }
        for trial in 0..trials.len() {
            for index in 0..ks.len() {
                let kl_mean = kl_mean.as_ref().map_or(0.0, |curve| curve.get(trial, index));
                found(
                    trial,
                    index,
                    Scores { kl_mean, kl_cov: predictives.kl_cov().get(trial, index), ..Scores::default() },
                );
            }
        }
        Ok(())
    }
}
