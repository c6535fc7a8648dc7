//! Cutting lines and polygons to a rectangle, so that the files need no clip paths, and a legend can measure how much
//! data it would cover.

use super::{Point, Rect};

/// For each side, how far inside it a point lies.
fn depths(rect: Rect, (x, y): Point) -> [f64; 4] {
    [x - rect.left, rect.right - x, y - rect.top, rect.bottom - y]
}

fn along(from: Point, to: Point, share: f64) -> Point {
    (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
}

/// The stretches of a line that lie inside (Liang and Barsky's method).
pub(crate) fn clip_line(points: &[Point], rect: Rect) -> Vec<Vec<Point>> {
    let mut stretches: Vec<Vec<Point>> = Vec::new();
    let mut is_joined = false;
    for step in points.windows(2) {
        let (mut enter, mut leave) = (0.0f64, 1.0f64);
        for (from, to) in depths(rect, step[0]).into_iter().zip(depths(rect, step[1])) {
            match (from < 0.0, to < 0.0) {
                (true, true) => leave = -1.0,
                (true, false) => enter = enter.max(from / (from - to)),
                (false, true) => leave = leave.min(from / (from - to)),
                (false, false) => {}
            }
        }
        if enter < leave {
            let end = along(step[0], step[1], leave);
            match stretches.last_mut() {
                Some(stretch) if is_joined => stretch.push(end),
                _ => stretches.push(vec![along(step[0], step[1], enter), end]),
            }
        }
        is_joined = enter < leave && leave == 1.0;
    }
    stretches
}

/// The part of a polygon that lies inside (Sutherland and Hodgman's method).
pub(crate) fn clip_polygon(corners: Vec<Point>, rect: Rect) -> Vec<Point> {
    (0..4).fold(corners, |corners, side| {
        let mut kept = Vec::new();
        for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            let (start, end) = (depths(rect, from)[side], depths(rect, to)[side]);
            if start >= 0.0 {
                kept.push(from);
            }
            if (start < 0.0) != (end < 0.0) {
                kept.push(along(from, to, start / (start - end)));
            }
        }
        kept
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SQUARE: Rect = Rect { left: 0.0, top: 0.0, right: 4.0, bottom: 4.0 };

    #[test]
    fn a_line_that_leaves_and_returns_becomes_two() {
        let stretches = clip_line(&[(0.0, 1.0), (1.0, 2.0), (2.0, 6.0), (3.0, 2.0)], SQUARE);
        assert_eq!(stretches, [vec![(0.0, 1.0), (1.0, 2.0), (1.5, 4.0)], vec![(2.5, 4.0), (3.0, 2.0)]]);
    }

    #[test]
    fn a_triangle_loses_its_tip() {
        let corners = clip_polygon(vec![(1.0, 2.0), (2.0, 6.0), (3.0, 2.0)], SQUARE);
        assert_eq!(corners, [(1.0, 2.0), (1.5, 4.0), (2.5, 4.0), (3.0, 2.0)]);
    }
}
