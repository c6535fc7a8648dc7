//! "Did you mean".

/// The candidate that `word` most likely stands for, if any is close. Ties go to the first.
///
/// A slip of about one letter in three counts as close, and so does a dotted name's last part or a name's start.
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

/// The end of a message about an unknown `word`: the nearest name, and what there is to choose from.
pub(crate) fn remedy<S: AsRef<str>>(word: &str, candidates: &[S]) -> String {
    const LISTED: usize = 12;
    let names = || candidates.iter().map(AsRef::as_ref);
    let listed = names().take(LISTED).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let more =
        if candidates.len() > LISTED { format!(" and {} more", candidates.len() - LISTED) } else { String::new() };
    match nearest(word, names()) {
        Some(name) => format!("Did you mean `{name}`? Choose from {listed}{more}."),
        None => format!("Choose from {listed}{more}."),
    }
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn suggests_slips_tails_and_starts_but_not_strangers() {
        let names = ["k", "data.delta", "data.d", "gaussian", "pca", "pls"];
        assert_eq!(nearest("data.detla", names), Some("data.delta"));
        assert_eq!(nearest("delta", names), Some("data.delta"));
        assert_eq!(nearest("gauss", names), Some("gaussian"));
        assert_eq!(nearest("PCA", names), Some("pca"));
        assert_eq!(nearest("zebra", names), None);
        assert_eq!(nearest("x", names), None);
    }
}
