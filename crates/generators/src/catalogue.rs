//! From a `[data]` table to its generator.

use std::sync::Arc;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use subspan_data::{Checksum, DataOptions, InputRoot};
use subspan_message::Notices;
use toml::Table;

use crate::identity::IdentityDelta;
use crate::inline::Inline;
use crate::noise::{Base, NoisyLabels};
use crate::shifted::Shifted;
use crate::synthetic::{Design, Synthetic};
use crate::{Draws, Error, Generator, files};

/// The values of `data.kind`.
pub const KINDS: [&str; 5] = ["identity-delta", "shifted", "noisy-labels", "inline", "files"];

/// A generator, and what making it brought to light.
pub struct Built {
    /// The generator.
    pub generator: Arc<dyn Generator>,
    /// Its options, with every default filled in.
    pub options: Table,
    /// What was detected in its files, or left out.
    pub notices: Notices,
    /// The options that its `noise` does not use, each with whether it was changed from its default.
    pub unused: Vec<(&'static str, bool)>,
    /// Its files.
    pub files: Vec<Checksum>,
}

/// Checks the options of one of the [`KINDS`], and reads any files that they name, starting from `root`.
pub fn build(kind: &str, mut given: Table, root: &InputRoot, draws: Draws<'_>) -> Result<Built, Error> {
    let (mut options, mut notices, mut checksums, mut unused) =
        (Table::new(), Notices::default(), Vec::new(), Vec::new());
    let generator: Box<dyn Generator> = match kind {
        "identity-delta" => synthetic::<IdentityDelta>(given, None, &mut options)?,
        "shifted" => synthetic::<Shifted>(given, None, &mut options)?,
        "noisy-labels" => {
            let own = NoisyLabels::KEYS.iter().filter_map(|key| given.remove_entry(*key)).collect();
            let noise: NoisyLabels = parse(own, &mut options)?;
            unused = noise.unused();
            match noise.design {
                Base::IdentityDelta => {
                    synthetic::<IdentityDelta>(given, Some(noise), &mut options).map_err(needs("shifted"))?
                }
                Base::Shifted => {
                    synthetic::<Shifted>(given, Some(noise), &mut options).map_err(needs("identity-delta"))?
                }
            }
        }
        "inline" => Box::new(parse::<Inline>(given, &mut options)?.into_generator()?),
        "files" => {
            let data: DataOptions = parse(given, &mut options)?;
            let loaded = files::load(&data, root, draws)?;
            let generator = files::generator(&loaded, &data)?;
            (notices, checksums) = (loaded.notices, loaded.files);
            generator
        }
        _ => return Err(Error::Option { key: "kind".into(), message: format!("the kinds are {}", KINDS.join(", ")) }),
    };
    Ok(Built { generator: generator.into(), options, notices, unused, files: checksums })
}

/// `noisy-labels` lists the keys of both designs, so one that its own design lacks belongs to the other.
fn needs(design: &str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Options(error) if error.inner().message().starts_with("unknown field") => {
            Error::Option { key: error.path().to_string(), message: format!("this key needs design = \"{design}\"") }
        }
        other => other,
    }
}

fn synthetic<D>(given: Table, noise: Option<NoisyLabels>, filled: &mut Table) -> Result<Box<dyn Generator>, Error>
where
    D: Design + Serialize + DeserializeOwned + 'static,
{
    let mut design: D = serde_path_to_error::deserialize(given)?;
    design.settle()?;
    filled.extend(Table::try_from(&design).unwrap_or_default());
    Ok(Box::new(Synthetic::new(design, noise)?))
}

fn parse<T: Serialize + DeserializeOwned>(given: Table, filled: &mut Table) -> Result<T, Error> {
    let options: T = serde_path_to_error::deserialize(given.clone())?;
    filled.extend(Table::try_from(&options).unwrap_or(given));
    Ok(options)
}

/// The JSON Schema of a kind's options. That of `noisy-labels` has those of both designs too.
pub fn schema(kind: &str) -> Option<Schema> {
    fn of<T: JsonSchema>() -> Schema {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<T>()
    }
    Some(match kind {
        "identity-delta" => of::<IdentityDelta>(),
        "shifted" => of::<Shifted>(),
        "noisy-labels" => {
            let mut schema = of::<NoisyLabels>();
            let own = schema.get_mut("properties")?.as_object_mut()?;
            for design in [of::<IdentityDelta>(), of::<Shifted>()] {
                for (key, property) in design.get("properties")?.as_object()? {
                    own.entry(key).or_insert(property.clone());
                }
            }
            schema
        }
        "inline" => of::<Inline>(),
        "files" => of::<DataOptions>(),
        _ => return None,
    })
}
