//! The top eigenvectors of D − b·bᵀ, for a diagonal D, in time that is linear in its size.
//!
//! Between two neighbouring entries of D lies one eigenvalue μ, a root of the secular equation Σ bᵢ²/(dᵢ − μ) = 1, and
//! its vector is (D − μ)⁻¹b. Entries that tie, or that b leaves alone, are eigenvalues themselves.

use subspan_projection::faer::Mat;

/// An entry of b below this share of √d₁ moves no eigenvalue beyond rounding error.
const NEGLIGIBLE: f64 = 1e-16;

/// An eigenvalue, and the entries of its vector that are not zero.
type Pair = (f64, Vec<(usize, f64)>);

/// The top `count` eigenvectors, as unit columns. `diagonal` is D, descending and not negative, and `taken` is b.
pub(crate) fn top_eigenvectors(diagonal: &[f64], taken: &[f64], count: usize) -> Mat<f64> {
    let (moved, alone): (Vec<usize>, Vec<usize>) =
        (0..diagonal.len()).partition(|&i| taken[i].abs() > NEGLIGIBLE * diagonal[0].sqrt());
    let mut pairs: Vec<Pair> = alone.into_iter().take(count).map(|i| (diagonal[i], vec![(i, 1.0)])).collect();
    for (j, &entry) in moved.iter().enumerate().take(count) {
        let next = moved.get(j + 1).copied();
        pairs.push(match next.filter(|&next| diagonal[next] == diagonal[entry]) {
            Some(next) => within_tie(diagonal, taken, &moved[..=j], next),
            None => secular_pair(diagonal, taken, &moved, entry, next),
        });
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut vectors = Mat::zeros(diagonal.len(), count);
    for (j, (_, entries)) in pairs.into_iter().take(count).enumerate() {
        entries.into_iter().for_each(|(i, entry)| vectors[(i, j)] = entry);
        let length = vectors.col(j).norm_l2();
        vectors.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry /= length);
    }
    vectors
}

/// A vector across b within a tie, made of `next` and those of the `earlier` entries that tie with it.
fn within_tie(diagonal: &[f64], taken: &[f64], earlier: &[usize], next: usize) -> Pair {
    let tied = || earlier.iter().copied().filter(|&i| diagonal[i] == diagonal[next]);
    let squares: f64 = tied().map(|i| taken[i] * taken[i]).sum();
    (diagonal[next], tied().map(|i| (i, taken[i] * taken[next])).chain([(next, -squares)]).collect())
}

/// The pair whose value lies below the entry `upper`, and above the entry `lower` if there is one.
fn secular_pair(diagonal: &[f64], taken: &[f64], moved: &[usize], upper: usize, lower: Option<usize>) -> Pair {
    // μ is kept as its distance from the nearer entry, so that each dᵢ − μ keeps its digits.
    let gap = |i: usize, origin: f64, distance: f64| (diagonal[i] - origin) - distance;
    let is_above_root =
        |origin, distance| moved.iter().map(|&i| taken[i] * taken[i] / gap(i, origin, distance)).sum::<f64>() > 1.0;
    let (origin, sign, reach) = match lower.map(|lower| (diagonal[lower], 0.5 * (diagonal[upper] - diagonal[lower]))) {
        Some((lower, half)) if is_above_root(lower, half) => (lower, 1.0, half),
        Some((_, half)) => (diagonal[upper], -1.0, half),
        None => (diagonal[upper], -1.0, moved.iter().map(|&i| taken[i] * taken[i]).sum()),
    };
    // Positive floats are ordered as their bits are, so this bisection ends with every digit, however small the root.
    let (mut near, mut far) = (0, reach.to_bits());
    while far - near > 1 {
        let middle = near + (far - near) / 2;
        if is_above_root(origin, sign * f64::from_bits(middle)) == (sign > 0.0) { far = middle } else { near = middle }
    }
    let distance = sign * f64::from_bits(far);
    (origin + distance, moved.iter().map(|&i| (i, taken[i] * (distance / gap(i, origin, distance)))).collect())
}

#[test]
fn the_vectors_are_those_of_the_dense_matrix_with_ties_zeros_and_clusters() {
    let diagonals: [fn(usize) -> f64; 4] = [
        |i| 1.0 / (1 + i) as f64,
        |i| 1.0 / (1 + i / 3) as f64,
        |i| 0.5 - 1e-13 * i as f64,
        |i| if i < 5 { 0.9 - 0.1 * i as f64 } else { 0.0 },
    ];
    for (entry, size, count) in diagonals.into_iter().flat_map(|entry| [(entry, 40, 12), (entry, 7, 7)]) {
        let diagonal: Vec<f64> = (0..size).map(entry).collect();
        let share =
            |i: usize| if i % 5 == 3 { 0.0 } else { 0.15 * ((i * i + 1) as f64).sin() * 0.01_f64.powi(i as i32 % 4) };
        let taken: Vec<f64> = (0..size).map(|i| diagonal[i].sqrt() * share(i)).collect();
        let matrix = Mat::from_fn(size, size, |i, j| f64::from(i == j) * diagonal[i] - taken[i] * taken[j]);
        let expected = matrix.self_adjoint_eigenvalues(subspan_projection::faer::Side::Lower).unwrap();
        let vectors = top_eigenvectors(&diagonal, &taken, count);
        assert!((vectors.transpose() * &vectors - Mat::<f64>::identity(count, count)).norm_max() < 1e-12);
        for j in 0..count {
            assert!((&matrix * vectors.col(j) - vectors.col(j) * expected[size - 1 - j]).norm_max() < 1e-14);
        }
    }
}
