//! The advice for a name that is not known: "did you mean …?", and the names to choose from.

use crate::phrases::listed_by;

/// The end of a message about an unknown `word`: the nearest of the `known` names if one is close, and then their list.
pub fn choices<S: AsRef<str>>(word: &str, known: &[S]) -> String {
    let list = listed_by(known, |name| name.as_ref().to_owned());
    match nearest(word, known.iter().map(AsRef::as_ref)) {
        Some(name) => format!("did you mean `{name}`? The choices are {list}"),
        None => format!("the choices are {list}"),
    }
}

/// [`choices`] with a capital and a full stop, to follow a whole sentence.
pub fn choices_sentence<S: AsRef<str>>(word: &str, known: &[S]) -> String {
    let mut sentence = choices(word, known) + ".";
    sentence[..1].make_ascii_uppercase();
    sentence
}

/// The candidate that `word` most likely stands for, if any is close. Ties go to the first.
///
/// A typo of about one letter in three counts as close, and so does a dotted name's last part or a name's start.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and no name is this long.
    if word.is_empty() || word.len() > 200 {
        return None;
    }
    let word = word.to_lowercase();
    let length = word.chars().count();
    let allowed = (length + 1) / 3;
    let cost = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let whole = strsim::osa_distance(&word, &candidate);
        let tail = strsim::osa_distance(&word, candidate.rsplit('.').next().unwrap_or_default());
        let shares_start = length.min(candidate.chars().count()) >= 3
            && (candidate.starts_with(&word) || word.starts_with(&candidate));
        if whole.min(tail) <= allowed {
            Some((whole.min(tail), whole))
        } else {
            shares_start.then_some((allowed + 1, whole))
        }
    };
    let costed = candidates.into_iter().filter_map(|candidate| Some((cost(candidate)?, candidate)));
    costed.min_by_key(|&(cost, _)| cost).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_for_typos_last_parts_and_prefixes_but_not_for_unrelated_words() {
        let names = ["k", "data.delta", "data.d", "gaussian", "pca", "pls"];
        assert_eq!(nearest("data.detla", names), Some("data.delta"));
        assert_eq!(nearest("delta", names), Some("data.delta"));
        assert_eq!(nearest("gauss", names), Some("gaussian"));
        assert_eq!(nearest("PCA", names), Some("pca"));
        assert_eq!(nearest("zebra", names), None);
        assert_eq!(nearest("x", names), None);
    }
}
