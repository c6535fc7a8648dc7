//! Measuring and wrapping text in the embedded fonts.

use std::sync::LazyLock;

use subspan_results::{Appearance, Font};
use ttf_parser::{Face, GlyphId};

use super::{Colour, Point, Scene, Shape};
use crate::format::{printable, shorten};
use crate::math::{Letter, Level, Typeset, runs};

/// From one line to the next, in font sizes.
pub(crate) const LINE_SPACING: f64 = 1.2;
/// The size of a subscript or a superscript, in font sizes.
pub(super) const SCRIPT_SIZE: f64 = 0.72;
/// More than any label has room for, so that wrapping takes bounded time.
const MAX_CHARS: usize = 1000;

const SPACE: Letter = Letter { sign: ' ', level: Level::Base };
const ELLIPSIS: Letter = Letter { sign: '…', level: Level::Base };

pub(super) fn font_file(font: Font) -> &'static [u8] {
    match font {
        Font::Sans => dejavu::sans::regular(),
        Font::Serif => dejavu::serif::regular(),
    }
}

static FACES: LazyLock<[Face<'static>; 2]> = LazyLock::new(|| {
    [Font::Sans, Font::Serif].map(|font| Face::parse(font_file(font), 0).expect("the embedded font is valid"))
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Align {
    Start,
    Middle,
    End,
}

/// How text is set: a figure's font and maths, at some size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pen {
    font: Font,
    has_math: bool,
    pub size: f64,
}

impl Pen {
    pub fn new(appearance: Appearance, size: f64) -> Pen {
        Pen { font: appearance.font, has_math: appearance.has_math, size }
    }

    fn face(self) -> &'static Face<'static> {
        &FACES[self.font as usize]
    }

    /// The letters' width without kerning, which nearly always narrows them.
    fn measure(self, letters: &[Letter]) -> f64 {
        let face = self.face();
        let advance = |letter: &Letter| {
            let units = face.glyph_hor_advance(face.glyph_index(letter.sign).unwrap_or(GlyphId(0))).unwrap_or(0);
            f64::from(units) * if letter.level == Level::Base { 1.0 } else { SCRIPT_SIZE }
        };
        letters.iter().map(advance).sum::<f64>() / f64::from(face.units_per_em()) * self.size
    }

    /// The pieces that a line may break between. A setting such as `δ = 1` is one, if a line can hold it.
    fn words(self, letters: &[Letter], width: f64) -> Vec<Vec<Letter>> {
        let is_gap = |letter: &Letter| letter.sign.is_whitespace() && letter.sign != '\u{a0}';
        let all: Vec<&[Letter]> = letters.split(is_gap).filter(|word| !word.is_empty()).collect();
        let (mut rest, mut words) = (&all[..], Vec::new());
        while !rest.is_empty() {
            let is_setting =
                matches!(rest, [_, [Letter { sign: '=', .. }], _, ..]) && self.measure(&rest[..3].join(&SPACE)) < width;
            let (word, later) = rest.split_at(if is_setting { 3 } else { 1 });
            words.push(word.join(&SPACE));
            rest = later;
        }
        words
    }

    /// Breaks at newlines, then between words, then within them. What is still too long ends in `…`.
    pub fn wrap(self, text: &str, width: f64, max_lines: usize) -> TextBox {
        let source: String = text.chars().take(MAX_CHARS).collect();
        let (mut lines, mut unknown, mut splits_word) = (Vec::<Vec<Letter>>::new(), Vec::new(), false);
        for paragraph in source.lines() {
            let (mut line, mut used) = (Vec::new(), 0.0);
            let typeset = Typeset::new(&printable(paragraph), self.has_math);
            for word in &self.words(&typeset.letters, width) {
                if !line.is_empty() {
                    used += self.measure(&[SPACE]);
                    if used + self.measure(word) <= width {
                        line.push(SPACE);
                    } else {
                        lines.push(std::mem::take(&mut line));
                        used = 0.0;
                    }
                }
                for &letter in word {
                    if used + self.measure(&[letter]) > width && !line.is_empty() {
                        splits_word = true;
                        lines.push(std::mem::take(&mut line));
                        used = 0.0;
                    }
                    line.push(letter);
                    used += self.measure(&[letter]);
                }
            }
            lines.extend(Some(line).filter(|line| !line.is_empty()));
            unknown.extend(typeset.unknown);
        }
        let is_shortened = lines.len() > max_lines.max(1) || source.len() < text.len();
        lines.truncate(max_lines.max(1));
        if let Some(last) = lines.last_mut().filter(|_| is_shortened) {
            while self.measure(last) + self.measure(&[ELLIPSIS]) > width && last.pop().is_some() {}
            last.push(ELLIPSIS);
        }
        TextBox { source, lines, pen: self, unknown, is_shortened, splits_word }
    }

    /// One line, however long.
    pub fn line(self, text: &str) -> TextBox {
        self.wrap(text, f64::INFINITY, 1)
    }
}

/// Text wrapped to a width.
#[derive(Clone, Debug)]
pub(crate) struct TextBox {
    source: String,
    lines: Vec<Vec<Letter>>,
    pen: Pen,
    /// The commands of its maths that are not known.
    unknown: Vec<String>,
    /// Whether its end was cut off.
    pub is_shortened: bool,
    /// Whether a word was wider than a line.
    pub splits_word: bool,
}

impl TextBox {
    pub fn width(&self) -> f64 {
        self.lines.iter().map(|line| self.pen.measure(line)).fold(0.0, f64::max)
    }

    pub fn height(&self) -> f64 {
        self.lines.len() as f64 * self.pen.size * LINE_SPACING
    }
}

impl Scene {
    /// Writes downwards from `at`.
    pub fn text(&mut self, block: &TextBox, at: Point, align: Align, colour: Colour) {
        self.write(block, at, align, colour, false);
    }

    /// Writes text that reads upwards, with its lines running rightwards from `at`.
    pub fn rotated_text(&mut self, block: &TextBox, at: Point, align: Align, colour: Colour) {
        self.write(block, at, align, colour, true);
    }

    fn write(&mut self, block: &TextBox, (x, y): Point, align: Align, colour: Colour, is_rotated: bool) {
        let (quoted, Pen { font, size, .. }) = (|| format!("“{}”", shorten(&block.source, 40)), block.pen);
        if block.is_shortened {
            self.notice(format!("{} is shortened to fit. Use shorter text or a larger figure.", quoted()));
        }
        let mut signs = block.lines.iter().flatten().map(|letter| letter.sign);
        if let Some(sign) = signs.find(|&sign| block.pen.face().glyph_index(sign).is_none()) {
            self.notice(format!(
                "the font lacks “{sign}” in {}, so the PNG and PDF show a box or another font.",
                quoted()
            ));
        }
        if printable(&block.source).matches('\u{fffd}').count() > block.source.matches('\u{fffd}').count() {
            self.notice(format!("{} has control characters, which are shown as “\u{fffd}”.", quoted()));
        }
        for name in &block.unknown {
            self.notice(format!("\\{} in {} is not known, and is shown as typed.", shorten(name, 20), quoted()));
        }
        for (index, line) in block.lines.iter().enumerate() {
            // The offset centres capitals and digits in their line.
            let offset = (index as f64 * LINE_SPACING + 0.2) * size;
            let at = if is_rotated { (x + offset, y) } else { (x, y + offset) };
            self.shapes.push(Shape::Text { runs: runs(line).collect(), at, font, size, align, colour, is_rotated });
        }
    }
}

#[test]
fn a_setting_stays_on_one_line() {
    for letters in 9..24 {
        let block = Pen::new(Appearance::default(), 1.0).wrap("shift = up, σ = 1, δ = 10", 0.7 * f64::from(letters), 3);
        let lines = Vec::from_iter(block.lines.iter().flat_map(|line| runs(line)).map(|(text, _)| text));
        assert!(lines.len() == 1 || lines[0].ends_with(','), "{lines:?}");
        assert_eq!(lines.join(" "), block.source);
    }
}
