//! Where a new crate gets subspan from.

use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::Value;

use crate::app::error::bad_input;
use crate::app::launch;

pub enum CrateOrigin {
    /// The root of a checkout.
    Path(PathBuf),
    Git {
        url: String,
        revision: Option<String>,
    },
    Registry,
}

impl CrateOrigin {
    /// Where this program came from, as its installer recorded it, or else as the build script did.
    pub fn of_this_program() -> Result<CrateOrigin> {
        match launch::interpreter().and_then(|interpreter| interpreter.origin()) {
            Some((url, Some(revision))) => return Ok(CrateOrigin::Git { url, revision: Some(revision) }),
            Some((path, None)) if let Some(checkout) = CrateOrigin::checkout(&path) => return Ok(checkout),
            _ => {}
        }
        match (option_env!("SUBSPAN_GIT_URL"), option_env!("SUBSPAN_PATH")) {
            (Some(url), _) => {
                Ok(CrateOrigin::Git { url: url.into(), revision: option_env!("SUBSPAN_GIT_REV").map(Into::into) })
            }
            (_, Some(path)) => CrateOrigin::checkout(path).ok_or_else(|| {
                bad_input(format!("this program was built from {path}, which is gone; give --subspan PATH_OR_GIT_URL"))
            }),
            _ => Ok(CrateOrigin::Registry),
        }
    }

    pub fn parse(given: &str) -> Result<CrateOrigin> {
        let git = |url: String| CrateOrigin::Git { url, revision: None };
        if given.contains("://") {
            return Ok(git(given.into()));
        }
        // Cargo does not take git's short form, user@host:path.
        let short_form = given.split_once(':').filter(|(host, _)| host.contains('@'));
        CrateOrigin::checkout(given).or(short_form.map(|(host, path)| git(format!("ssh://{host}/{path}")))).ok_or_else(
            || bad_input(format!("--subspan {given}: give the root folder of a copy of subspan, or a git URL")),
        )
    }

    fn checkout(path: &str) -> Option<CrateOrigin> {
        let path = Path::new(path).canonicalize().ok()?;
        let root = path.ancestors().take(3).find(|root| root.join("crates/projections/api/Cargo.toml").is_file())?;
        Some(CrateOrigin::Path(root.to_owned()))
    }

    /// The keys of a dependency on the crate in this folder of the workspace.
    pub fn keys(&self, folder: &str) -> String {
        let key = |key: &str, value: &str| format!("{key} = {}", Value::from(value));
        match self {
            CrateOrigin::Path(root) => key("path", &root.join(folder).to_string_lossy()),
            CrateOrigin::Git { url, revision: Some(revision) } => {
                format!("{}, {}", key("git", url), key("rev", revision))
            }
            CrateOrigin::Git { url, revision: None } => key("git", url),
            CrateOrigin::Registry => key("version", env!("CARGO_PKG_VERSION")),
        }
    }

    /// Whether a crate in this folder would be one of subspan's own.
    pub fn is_workspace_member(&self, folder: &Path) -> bool {
        let parent = folder.parent().and_then(|parent| parent.canonicalize().ok());
        matches!(self, CrateOrigin::Path(root) if parent == Some(root.join("crates/projections")))
    }

    /// The versions that subspan was tested with, as a start for the crate's own lock file.
    pub fn lock_file(&self) -> Option<String> {
        let CrateOrigin::Path(root) = self else { return None };
        std::fs::read_to_string(root.join("Cargo.lock")).ok()
    }
}
