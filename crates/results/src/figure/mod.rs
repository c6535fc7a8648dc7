//! Figures: as declared in an experiment, and as checked against its outline.

mod axes;
mod curves;
mod declaration;
mod defaults;
mod forms;
mod key;
mod layout;
mod plot;
mod scope;
mod selection;

pub use axes::Scaling;
pub use curves::{Curve, Subject};
pub use declaration::{Figure, Font, Kind, LegendPlace, Panel};
pub use defaults::default_figures;
pub use forms::{Filter, Forms, List, ReferenceLine};
pub use key::Key;
pub use layout::{Appearance, Layout, check_figures, lay_out};
pub use plot::Plot;
pub use selection::kept_indices;

const MAX_FIGURES: usize = 100;
const MAX_PANELS: usize = 36;
const MAX_SERIES: usize = 24;
const MAX_BARS: usize = 240;
const MAX_CELLS: usize = 40_000;
const MAX_REFERENCE_LINES: usize = 12;
