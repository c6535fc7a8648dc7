//! An experiment file, run from a program.

use std::path::Path;

use subspan_engine::{Planner, Registry};
use subspan_runner::{Assignment, Document};

use super::{Control, Error, Method, Result, Results};

/// An experiment file, which runs with the same numbers as under `subspan run`. It writes no files.
///
/// ```
/// let text = "k = 5\n data = { kind = 'identity-delta' }\n projection = [{ kind = 'pca' }]";
/// let results = subspan::Experiment::parse(text)?.set("sweep.data.delta=0,2")?.run()?;
/// let kl = |point| results.value_at(point, "pca", "kl", 5).unwrap().mean();
/// assert_eq!(results.points(), ["data.delta = 0", "data.delta = 2"]);
/// assert!(kl(1) > kl(0));
/// # Ok::<(), subspan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Experiment {
    document: Document,
    registry: Registry,
}

impl Experiment {
    fn of(document: subspan_message::Result<Document>) -> Result<Experiment> {
        Ok(Experiment {
            document: document.map_err(Error::of)?,
            registry: crate::built_in::registry().map_err(Error::of)?,
        })
    }

    /// From an experiment file. Its relative paths start from its folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Experiment> {
        Experiment::of(Document::read(path.as_ref()))
    }

    /// From the text of an experiment file. Its relative paths start from the working folder.
    pub fn parse(text: &str) -> Result<Experiment> {
        Experiment::of(Document::parse(text, "the experiment".into(), Path::new("")))
    }

    /// Changes one key, as `--set` does, such as `"trials=100"`.
    pub fn set(mut self, assignment: &str) -> Result<Experiment> {
        let assignment = Assignment::parse(assignment, assignment.into()).map_err(Error::of)?;
        self.document.set(&assignment, &self.registry).map_err(Error::of)?;
        Ok(self)
    }

    /// Lets this experiment name `method` as the projection `kind`. That may replace a built-in one.
    pub fn with_projection(mut self, kind: &str, method: &Method) -> Result<Experiment> {
        method.register(kind, &mut self.registry)?;
        Ok(self)
    }

    /// Checks the experiment, and runs it on all cores.
    pub fn run(&self) -> Result<Results> {
        self.run_with(&Control::new())
    }

    /// Runs with a limit on the threads, with progress, or with a way to cancel.
    pub fn run_with(&self, control: &Control<'_>) -> Result<Results> {
        let locate = |error| Error::of(self.document.locate(error));
        let plan =
            Planner::new(&self.registry).plan(&self.document.experiment().map_err(Error::of)?).map_err(locate)?;
        let inner = control.run(&plan, control.most_threads()).map_err(locate)?;
        let (failure, results) = (inner.failure(), Results::of_run(inner, &plan, plan.notices()));
        match failure {
            Some(failure) => Err(locate(failure).with_finished(results)),
            None => Ok(results),
        }
    }
}
