//! The keys of `[[figure]]` and `[[figure.panel]]`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Filter, List, ReferenceLine};

/// What a panel draws.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A curve for each series, with a band of one standard error.
    #[default]
    Lines,
    /// A bar for each series at each value of x.
    Bars,
    /// One metric as a colour, over two keys.
    Heatmap,
    /// The best projection, over two keys.
    Winner,
}

impl Kind {
    /// Whether both axes are keys.
    pub fn is_map(self) -> bool {
        matches!(self, Kind::Heatmap | Kind::Winner)
    }
}

/// Where a figure's legend goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LegendPlace {
    /// Under the panels.
    #[default]
    Below,
    /// Where it covers the least data.
    Inside,
    /// Nowhere.
    None,
}

/// A figure's typeface.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Font {
    /// DejaVu Sans.
    #[default]
    Sans,
    /// DejaVu Serif.
    Serif,
}

/// Declares the keys that figures and panels share once. `serde(flatten)` would lose the errors' paths.
macro_rules! figure_and_panel {
    ($($(#[$attribute:meta])* $field:ident: $type:ty,)*) => {
        /// One figure, drawn as NAME.svg, NAME.png and NAME.pdf.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Figure {
            /// The stem of its files: letters, digits, `_`, `-` and `.`. Unique, ignoring case.
            pub name: String,
            $($(#[$attribute])* pub $field: Option<$type>,)*
            /// How many panels go in a row.
            pub columns: Option<usize>,
            /// The width of the whole figure in millimetres, from 40 to 500.
            pub width_mm: Option<f64>,
            /// The height of the whole figure in millimetres, from 30 to 1000.
            pub height_mm: Option<f64>,
            /// Whether all the panels of lines and bars get one y axis. By default those that show the same metric do.
            pub share_y: Option<bool>,
            /// "below" (the default), "inside" or "none".
            pub legend: Option<LegendPlace>,
            /// false drops the small print under the figure.
            pub footnote: Option<bool>,
            /// Whether the panels are lettered (a), (b) and so on.
            pub letters: Option<bool>,
            /// "sans" (the default) or "serif".
            pub font: Option<Font>,
            /// Whether text between dollar signs gets Greek letters, subscripts and superscripts, as in TeX. By default, the experiment's `math`.
            pub math: Option<bool>,
            /// Panels with their own keys, which override the figure's.
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            pub panel: Vec<Panel>,
        }

        /// One panel of a figure. A key that it lacks is the figure's.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Panel {
            $($(#[$attribute])* pub $field: Option<$type>,)*
        }

        impl Figure {
            /// The keys that its panels inherit.
            pub(super) fn shared_keys(&self) -> Panel {
                Panel { $($field: self.$field.clone(),)* }
            }
        }

        impl Panel {
            /// These keys, and `inherited`'s where these are unset.
            pub(super) fn or(&self, inherited: &Panel) -> Panel {
                Panel { $($field: self.$field.clone().or_else(|| inherited.$field.clone()),)* }
            }

            /// Whether the key with this name in the file is set.
            pub(super) fn sets(&self, key: &str) -> bool {
                $((stringify!($field).trim_start_matches("r#") == key && self.$field.is_some()))||*
            }
        }
    };
}

figure_and_panel! {
    /// "lines" (the default), "bars", "heatmap" or "winner".
    kind: Kind,
    /// The text above it.
    title: String,
    /// The horizontal axis: a swept key or "k". Bars also take "projection", their default.
    x: String,
    /// For lines and bars, a metric or a list of metrics (default "kl"). For maps, a second swept key or "k".
    y: List<String>,
    /// The metric of a heat map or a winner map (default "kl").
    value: List<String>,
    /// What tells lines or bars apart: "projection" (the default), "k", a swept key, or a list of them.
    series: List<String>,
    /// The values to keep of "k", "projection", "metric" or a swept key, such as `{ k = 5 }`.
    r#where: BTreeMap<String, Filter>,
    /// One panel for each value of a swept key, "k", "metric" or "projection". Two keys make rows and columns.
    panels: List<String>,
    /// Also draw kl_floor, beside kl or kl_cov.
    floor: bool,
    /// Two quantiles over the trials, such as `[0.1, 0.9]`, in place of the standard error. It needs `keep_trials`.
    band: Vec<f64>,
    /// The name of the horizontal axis.
    x_label: String,
    /// The name of the vertical axis.
    y_label: String,
    /// The name of a heat map's colour bar.
    value_label: String,
    /// A logarithmic horizontal axis.
    x_log: bool,
    /// A logarithmic vertical axis.
    y_log: bool,
    /// A logarithmic colour scale for a heat map.
    value_log: bool,
    /// The ends of the horizontal axis: `[low, high]`.
    x_range: Vec<f64>,
    /// The ends of the vertical axis: `[low, high]`.
    y_range: Vec<f64>,
    /// The ends of a heat map's colour scale: `[low, high]`.
    value_range: Vec<f64>,
    /// Vertical reference lines: numbers, or tables such as `{ at = 0, label = "no shift" }`.
    x_lines: List<ReferenceLine>,
    /// Horizontal reference lines: numbers, or tables such as `{ at = 0.95, label = "nominal" }`.
    y_lines: List<ReferenceLine>,
}
