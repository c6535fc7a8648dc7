//! Measuring and wrapping text in the embedded font.

use std::sync::LazyLock;

use ttf_parser::{Face, GlyphId};

use super::{Colour, Point, Scene, Shape};
use crate::format::{printable, shorten};

/// From one line to the next, in font sizes.
pub(crate) const LINE_SPACING: f64 = 1.2;

/// More than any label has room for, so that wrapping takes bounded time.
const MAX_CHARS: usize = 1000;

static FACE: LazyLock<Face<'static>> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the embedded font is valid"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Align {
    Start,
    Middle,
    End,
}

fn letter_width(letter: char, size: f64) -> f64 {
    let advance = FACE.glyph_hor_advance(FACE.glyph_index(letter).unwrap_or(GlyphId(0))).unwrap_or(0);
    f64::from(advance) / f64::from(FACE.units_per_em()) * size
}

/// The width of one line, without kerning, which nearly always narrows it.
pub(crate) fn text_width(text: &str, size: f64) -> f64 {
    text.chars().map(|letter| letter_width(letter, size)).sum()
}

/// The pieces that a line may break between. A setting such as `δ = 1` is one, if a line can hold it.
fn words(text: &str, size: f64, width: f64) -> Vec<String> {
    let all: Vec<&str> = text.split_whitespace().collect();
    let (mut rest, mut words) = (&all[..], Vec::new());
    while !rest.is_empty() {
        let is_setting = matches!(rest, [_, "=", _, ..]) && text_width(&rest[..3].join(" "), size) < width;
        let (word, later) = rest.split_at(if is_setting { 3 } else { 1 });
        words.push(word.join(" "));
        rest = later;
    }
    words
}

/// Text wrapped to a width.
#[derive(Clone, Debug)]
pub(crate) struct TextBox {
    source: String,
    lines: Vec<String>,
    size: f64,
    /// Whether its end was cut off.
    pub is_shortened: bool,
    /// Whether a word was wider than a line.
    pub splits_word: bool,
}

impl TextBox {
    /// Breaks at newlines, then between words, then within them. What is still too long ends in `…`.
    pub fn new(text: &str, size: f64, width: f64, max_lines: usize) -> TextBox {
        let source: String = text.chars().take(MAX_CHARS).collect();
        let mut lines: Vec<String> = Vec::new();
        let mut splits_word = false;
        for paragraph in source.lines() {
            let (mut line, mut used) = (String::new(), 0.0);
            for word in &words(&printable(paragraph), size, width) {
                if !line.is_empty() {
                    used += letter_width(' ', size);
                    if used + text_width(word, size) <= width {
                        line.push(' ');
                    } else {
                        lines.push(std::mem::take(&mut line));
                        used = 0.0;
                    }
                }
                for letter in word.chars() {
                    if used + letter_width(letter, size) > width && !line.is_empty() {
                        splits_word = true;
                        lines.push(std::mem::take(&mut line));
                        used = 0.0;
                    }
                    line.push(letter);
                    used += letter_width(letter, size);
                }
            }
            lines.extend(Some(line).filter(|line| !line.is_empty()));
        }
        let is_shortened = lines.len() > max_lines.max(1) || source.len() < text.len();
        lines.truncate(max_lines.max(1));
        if let Some(last) = lines.last_mut().filter(|_| is_shortened) {
            while text_width(last, size) + letter_width('…', size) > width && last.pop().is_some() {}
            last.push('…');
        }
        TextBox { source, lines, size, is_shortened, splits_word }
    }

    /// One line, however long.
    pub fn line(text: &str, size: f64) -> TextBox {
        TextBox::new(text, size, f64::INFINITY, 1)
    }

    pub fn width(&self) -> f64 {
        self.lines.iter().map(|line| text_width(line, self.size)).fold(0.0, f64::max)
    }

    pub fn height(&self) -> f64 {
        self.lines.len() as f64 * self.size * LINE_SPACING
    }
}

impl Scene {
    /// Writes downwards from `at`.
    pub fn text(&mut self, block: &TextBox, at: Point, align: Align, colour: Colour) {
        self.write(block, at, align, colour, false);
    }

    /// Writes text that reads upwards, with its lines running rightwards from `at`.
    pub fn turned_text(&mut self, block: &TextBox, at: Point, align: Align, colour: Colour) {
        self.write(block, at, align, colour, true);
    }

    fn write(&mut self, block: &TextBox, (x, y): Point, align: Align, colour: Colour, is_turned: bool) {
        let quoted = || format!("“{}”", shorten(&block.source, 40));
        if block.is_shortened {
            self.notice(format!("{} is shortened to fit. Use shorter text or a larger figure.", quoted()));
        }
        let mut letters = block.lines.iter().flat_map(|line| line.chars());
        if let Some(letter) = letters.find(|&letter| FACE.glyph_index(letter).is_none()) {
            self.notice(format!("the font lacks “{letter}” in {}, so the PNG and PDF show a box.", quoted()));
        }
        if printable(&block.source).matches('\u{fffd}').count() > block.source.matches('\u{fffd}').count() {
            self.notice(format!("{} has control characters, which are shown as “\u{fffd}”.", quoted()));
        }
        for (index, line) in block.lines.iter().enumerate() {
            // The offset centres capitals and digits in their line.
            let offset = (index as f64 * LINE_SPACING + 0.2) * block.size;
            let at = if is_turned { (x + offset, y) } else { (x, y + offset) };
            self.shapes.push(Shape::Text { text: line.clone(), at, size: block.size, align, colour, is_turned });
        }
    }
}

#[test]
fn a_setting_stays_on_one_line() {
    for letters in 9..24 {
        let block = TextBox::new("shift = up, σ = 1, δ = 10", 1.0, 0.7 * f64::from(letters), 3);
        assert!(block.lines.len() == 1 || block.lines[0].ends_with(','), "{:?}", block.lines);
        assert_eq!(block.lines.join(" "), block.source);
    }
}
