//! The wording that messages share.

/// The most characters that a line of a message keeps, and that one word does.
const LONGEST_LINE: usize = 1500;
const LONGEST_WORD: usize = 400;

/// Text from a file, in quotes, shortened, and with control characters escaped.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    let mut shown = String::from('"');
    for (index, character) in text.chars().take(LONGEST + 1).enumerate() {
        match character {
            _ if index == LONGEST => shown.push('…'),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown + "\""
}

/// Items joined by commas. Of a very long list, the first ones and the last.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    listed_by(&Vec::from_iter(items), String::clone)
}

/// As [`listed`], but it words only the items that it shows.
pub fn listed_by<T>(items: &[T], word: impl Fn(&T) -> String) -> String {
    const LONGEST: usize = 40;
    let joined = |items: &[T]| Vec::from_iter(items.iter().map(&word)).join(", ");
    match items.last() {
        Some(last) if items.len() > LONGEST => {
            format!("{}, … {} ({} in all)", joined(&items[..LONGEST / 2]), word(last), items.len())
        }
        _ => joined(items),
    }
}

/// "1 row", "2 rows".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-.,/".contains(c)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// `text` made [`inert`], and without the middle of an endless word or line.
pub fn printable(text: &str) -> String {
    let shortened_line = |line: &str| {
        let words: Vec<String> = line.split(' ').map(|word| shortened(word, LONGEST_WORD)).collect();
        shortened(&words.join(" "), LONGEST_LINE)
    };
    inert(&Vec::from_iter(text.split('\n').map(shortened_line)).join("\n"))
}

/// `text` with whatever a terminal would act on spelt out.
pub fn inert(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        let reorders_text = matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
        if reorders_text || (character.is_control() && character != '\n') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

fn shortened(text: &str, longest: usize) -> String {
    let length = text.chars().count();
    if length <= longest {
        return text.to_owned();
    }
    let kept = longest / 4;
    text.chars().take(kept).chain(['…']).chain(text.chars().skip(length - kept)).collect()
}

#[test]
fn printable_text_is_short_and_inert() {
    assert_eq!(printable("a\u{1b}[2Jb\u{9b}\r\u{202E}\nc"), "a\\u{1b}[2Jb\\u{9b}\\r\\u{202e}\nc");
    for endless in ["é".repeat(800_000), "é ".repeat(400_000)] {
        let shown = printable(&format!("start {endless} end"));
        assert!(shown.starts_with("start é") && shown.ends_with(" end") && shown.chars().count() < 800, "{shown}");
    }
}
