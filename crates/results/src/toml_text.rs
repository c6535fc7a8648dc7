//! TOML from users, within limits that keep its readers on the stack, and with errors that stay short.

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

/// The deepest nesting of tables and lists. An experiment needs about six levels.
const MAX_LEVELS: usize = 64;

/// A whole document, or else what is wrong with it, and where.
pub fn parse_table(text: &str) -> Result<Table, String> {
    let explain = |error| explain(&error, text);
    check_depth(&DeValue::Table(DeTable::parse(text).map_err(explain)?.into_inner()))?;
    text.parse().map_err(explain)
}

/// One value, or `None` if `text` is not TOML. Nesting beyond the limit is an error.
pub fn parse_value(text: &str) -> Result<Option<Value>, String> {
    let Ok(value) = DeValue::parse(text) else { return Ok(None) };
    check_depth(value.get_ref())?;
    Ok(text.parse().ok())
}

/// The parser limits dotted keys and brackets one at a time, but together they multiply.
fn check_depth(root: &DeValue<'_>) -> Result<(), String> {
    let mut pending = vec![(root, 0)];
    while let Some((value, level)) = pending.pop() {
        match value {
            _ if level > MAX_LEVELS => {
                return Err(format!("tables and lists are nested more than {MAX_LEVELS} deep"));
            }
            DeValue::Table(table) => pending.extend(table.values().map(|inner| (inner.get_ref(), level + 1))),
            DeValue::Array(items) => pending.extend(items.iter().map(|inner| (inner.get_ref(), level + 1))),
            _ => {}
        }
    }
    Ok(())
}

/// toml's own message repeats the whole line, however long.
fn explain(error: &toml::de::Error, text: &str) -> String {
    const SHOWN_EACH_SIDE: usize = 40;
    let problem = error.message().trim_end();
    let Some((before, after)) = error.span().and_then(|span| text.split_at_checked(span.start)) else {
        return problem.to_owned();
    };
    let (line, left) = (1 + before.matches('\n').count(), before.rsplit('\n').next().unwrap_or_default());
    let column = 1 + left.chars().count();
    let right = after.lines().next().unwrap_or_default().chars().take(SHOWN_EACH_SIDE);
    let excerpt: String = left.chars().skip((column - 1).saturating_sub(SHOWN_EACH_SIDE)).chain(right).collect();
    let (excerpt, indent) = (excerpt.replace('\t', " "), " ".repeat((column - 1).min(SHOWN_EACH_SIDE)));
    format!("TOML syntax error at line {line}, column {column}: {problem}\n  {excerpt}\n  {indent}^")
}
