//! A file for one figure, whose ending says its format.

use std::io::Write;
use std::path::Path;

use subspan_message::{Error, ErrorKind};

/// A path that ends in `.svg`, `.png` or `.pdf`.
#[derive(Clone, Copy, Debug)]
pub struct FigureFile<'a> {
    path: &'a Path,
    format: &'static str,
}

impl<'a> FigureFile<'a> {
    /// Refuses any other ending, and a path that cannot be written.
    pub fn new(path: &'a Path) -> Result<Self, Error> {
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        let unknown =
            || Error::new(ErrorKind::Setting, format!("{}: end its name in .svg, .png or .pdf", path.display()));
        let format = ["svg", "png", "pdf"].into_iter().find(|format| ending == *format).ok_or_else(unknown)?;
        subspan_disk::check_replaceable(path).map_err(|cause| Error::io("write", path, &cause))?;
        Ok(FigureFile { path, format })
    }

    /// Writes it whole or not at all.
    pub fn write(self, svg: &str) -> Result<(), Error> {
        let export = || crate::canvas::export(svg).map_err(crate::failure(self.format));
        let bytes = match self.format {
            "png" => export()?.0,
            "pdf" => export()?.1,
            _ => svg.into(),
        };
        subspan_disk::replace(self.path, |file| file.write_all(&bytes))
            .map_err(|cause| Error::io("write", self.path, &cause))
    }
}
