//! How an experiment asks a projection to be drawn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The colours that have names. Most are Okabe and Ito's, for colour-blind readers.
const COLORS: [(&str, u32); 9] = [
    ("blue", 0x0072B2),
    ("red", 0xD55E00),
    ("green", 0x009E73),
    ("pink", 0xCC79A7),
    ("orange", 0xE69F00),
    ("purple", 0x8833EE),
    ("brown", 0x663333),
    ("grey", 0x777777),
    ("black", 0x000000),
];

/// A projection's style in every figure. What it leaves unset is chosen for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Style {
    /// The colour of its lines, markers, bars and cells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<Color>,
    /// The marker at its measured points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marker: Option<MarkerShape>,
    /// The dashes of its line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<Dashes>,
}

impl Style {
    /// Its keys in a `[[projection]]`.
    pub const KEYS: [&str; 3] = ["color", "marker", "line"];

    /// Whether it sets nothing.
    pub fn is_unset(&self) -> bool {
        *self == Style::default()
    }
}

/// An sRGB colour, as `0xRRGGBB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Color(pub u32);

impl TryFrom<String> for Color {
    type Error = String;

    fn try_from(text: String) -> Result<Color, String> {
        let is_code = |digits: &&str| digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        let code = text.strip_prefix('#').filter(is_code).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let named = COLORS.iter().find(|(name, _)| *name == text).map(|(_, code)| *code);
        let names = COLORS.map(|(name, _)| name).join(", ");
        code.or(named).map(Color).ok_or_else(|| format!("give a code such as \"#0072B2\", or one of {names}"))
    }
}

impl From<Color> for String {
    fn from(Color(code): Color) -> String {
        format!("#{code:06X}")
    }
}

/// A marker's shape, in the order in which figures hand them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "a shape's name says it all")]
pub enum MarkerShape {
    Circle,
    Square,
    Triangle,
    Diamond,
    TriangleDown,
    Plus,
    Cross,
    Star,
}

/// A line's dashes, in the order in which figures hand them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "a pattern's name says it all")]
pub enum Dashes {
    Solid,
    Dashed,
    Dotted,
    DashDot,
}
