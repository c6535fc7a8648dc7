//! The little of TeX that labels need: Greek letters, a few symbols, subscripts and superscripts.
//!
//! It gives plain letters, so that a label stays text in SVG and PDF, where a TeX renderer would give outlines.

use std::iter::Peekable;
use std::str::Chars;

/// Each command, and its letter.
pub(crate) const SYMBOLS: [(&str, char); 62] = [
    ("alpha", 'α'),
    ("beta", 'β'),
    ("gamma", 'γ'),
    ("delta", 'δ'),
    ("epsilon", 'ϵ'),
    ("varepsilon", 'ε'),
    ("zeta", 'ζ'),
    ("eta", 'η'),
    ("theta", 'θ'),
    ("vartheta", 'ϑ'),
    ("iota", 'ι'),
    ("kappa", 'κ'),
    ("lambda", 'λ'),
    ("mu", 'μ'),
    ("nu", 'ν'),
    ("xi", 'ξ'),
    ("pi", 'π'),
    ("rho", 'ρ'),
    ("sigma", 'σ'),
    ("tau", 'τ'),
    ("upsilon", 'υ'),
    ("phi", 'ϕ'),
    ("varphi", 'φ'),
    ("chi", 'χ'),
    ("psi", 'ψ'),
    ("omega", 'ω'),
    ("Gamma", 'Γ'),
    ("Delta", 'Δ'),
    ("Theta", 'Θ'),
    ("Lambda", 'Λ'),
    ("Xi", 'Ξ'),
    ("Pi", 'Π'),
    ("Sigma", 'Σ'),
    ("Upsilon", 'Υ'),
    ("Phi", 'Φ'),
    ("Psi", 'Ψ'),
    ("Omega", 'Ω'),
    ("times", '×'),
    ("cdot", '·'),
    ("pm", '±'),
    ("leq", '≤'),
    ("geq", '≥'),
    ("le", '≤'),
    ("ge", '≥'),
    ("neq", '≠'),
    ("approx", '≈'),
    ("sim", '∼'),
    ("infty", '∞'),
    ("to", '→'),
    ("rightarrow", '→'),
    ("in", '∈'),
    ("partial", '∂'),
    ("nabla", '∇'),
    ("ell", 'ℓ'),
    ("ast", '∗'),
    ("star", '⋆'),
    ("top", '⊤'),
    ("prime", '′'),
    ("ldots", '…'),
    ("Vert", '‖'),
    ("sum", '∑'),
    ("propto", '∝'),
];

/// Every letter is upright already, so these only keep their argument.
const STYLES: [&str; 8] = ["mathrm", "text", "textrm", "mathit", "mathbf", "mathsf", "mathcal", "operatorname"];
const WORDS: [&str; 7] = ["log", "ln", "exp", "min", "max", "det", "tr"];
pub(crate) const ACCENTS: [(&str, char); 3] = [("hat", '\u{302}'), ("tilde", '\u{303}'), ("bar", '\u{304}')];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Base,
    Sub,
    Super,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Letter {
    pub sign: char,
    pub level: Level,
}

/// Text as it is set.
#[derive(Debug, Default)]
pub(crate) struct Typeset {
    pub letters: Vec<Letter>,
    /// The commands that are not known, which are shown as they were typed.
    pub unknown: Vec<String>,
}

impl Typeset {
    /// With `has_math`, what stands between two dollar signs is maths, and `\$` is a dollar sign.
    pub fn new(text: &str, has_math: bool) -> Typeset {
        let (mut typeset, mut rest) = (Typeset::default(), text);
        let dollar = |text: &str| text.match_indices('$').map(|(at, _)| at).find(|&at| !text[..at].ends_with('\\'));
        while has_math
            && let Some(start) = dollar(rest)
            && let Some(length) = dollar(&rest[start + 1..])
        {
            typeset.push(&rest[..start].replace("\\$", "$"), Level::Base);
            let mut formula = rest[start + 1..][..length].chars().peekable();
            while formula.peek().is_some() {
                typeset.item(&mut formula, Level::Base, 0);
            }
            rest = &rest[start + length + 2..];
        }
        typeset.push(&if has_math { rest.replace("\\$", "$") } else { rest.to_owned() }, Level::Base);
        typeset
    }

    /// Its letters on one level, for where there can be no scripts.
    pub fn plain(&self) -> String {
        self.letters.iter().map(|letter| letter.sign).collect()
    }

    fn push(&mut self, text: &str, level: Level) {
        self.letters.extend(text.chars().map(|sign| Letter { sign, level }));
    }

    /// Sets one letter, command or group.
    fn item(&mut self, rest: &mut Peekable<Chars<'_>>, level: Level, depth: usize) {
        const DEEPEST: usize = 32;
        let Some(sign) = rest.next() else { return };
        let inner = |script: Level| if level == Level::Base { script } else { level };
        match sign {
            _ if depth > DEEPEST => self.letters.push(Letter { sign, level }),
            '_' => self.item(rest, inner(Level::Sub), depth + 1),
            '^' => self.item(rest, inner(Level::Super), depth + 1),
            '{' => {
                while rest.peek().is_some() && rest.next_if_eq(&'}').is_none() {
                    self.item(rest, level, depth + 1);
                }
            }
            '\\' => self.command(rest, level, depth + 1),
            '-' => self.push("−", level),
            ' ' | '~' => self.push("\u{a0}", level),
            _ => self.letters.push(Letter { sign, level }),
        }
    }

    fn command(&mut self, rest: &mut Peekable<Chars<'_>>, level: Level, depth: usize) {
        let name: String = std::iter::from_fn(|| rest.next_if(char::is_ascii_alphabetic)).collect();
        let find = |table: &[(&str, char)]| table.iter().find(|(known, _)| *known == name).map(|(_, sign)| *sign);
        if name.is_empty() {
            let sign = match rest.next() {
                Some(',' | ';' | ' ') => '\u{a0}',
                Some('|') => '‖',
                other => other.unwrap_or('\\'),
            };
            self.letters.push(Letter { sign, level });
        } else if let Some(sign) = find(&SYMBOLS) {
            self.letters.push(Letter { sign, level });
        } else if STYLES.contains(&name.as_str()) || find(&ACCENTS).is_some() {
            rest.next_if_eq(&' ');
            self.item(rest, level, depth);
            self.letters.extend(find(&ACCENTS).map(|sign| Letter { sign, level }));
        } else if WORDS.contains(&name.as_str()) {
            self.push(&name, level);
        } else {
            self.push(&format!("\\{name}"), level);
            // Its arguments keep their braces, or \frac{a}{b} would read as one word.
            while rest.peek() == Some(&'{') {
                self.push("{", level);
                self.item(rest, level, depth);
                self.push("}", level);
            }
            self.unknown.push(name);
        }
    }
}

/// Each stretch of one level.
pub(crate) fn runs(letters: &[Letter]) -> impl Iterator<Item = (String, Level)> {
    letters
        .chunk_by(|a, b| a.level == b.level)
        .map(|run| (run.iter().map(|letter| letter.sign).collect(), run[0].level))
}

#[test]
fn dollars_set_greek_and_scripts_and_nothing_else_changes() {
    use Level::{Base, Sub, Super};
    let set = |text: &str, has_math| Vec::from_iter(runs(&Typeset::new(text, has_math).letters));
    let expected = [("a_b D", Base), ("KL", Sub), ("(σ", Base), ("−2", Super), (") for $5 or $6", Base)];
    let text = r"a_b $D_{\mathrm{KL}}(\sigma^{-2})$ for \$5 or $6";
    assert_eq!(set(text, true), expected.map(|(text, level)| (text.to_owned(), level)));
    assert_eq!(set(text, false), [(text.to_owned(), Base)]);
    assert_eq!(Typeset::new(r"$\input{x}$", true).unknown, ["input"]);
    assert_eq!(set(r"$\frac{a}{b}$", true), [(r"\frac{a}{b}".to_owned(), Base)]);
    assert!(!set(&format!("${}$", "{_\\hat".repeat(100_000)), true).is_empty());
}
