//! The implicit QL method, for the small blocks that divide and conquer starts from.

use eigenpipe_simd::arch;
use eigenpipe_simd::elementwise::largest_magnitude;
use pulp::Simd;

/// The most rows for which this is quicker than dividing further.
pub const LEAF: usize = 24;

/// Turns `values`, the diagonal, into the eigenvalues, and returns the eigenvectors as rows.
#[pulp::with_simd(eigenpairs = arch())]
#[inline(always)]
pub fn eigenpairs_with<'a, S: Simd>(
    _simd: S,
    values: &'a mut [f64],
    off_diagonal: &'a [f64],
) -> Option<[[f64; LEAF]; LEAF]> {
    let size = values.len();
    let (mut beside, mut vectors) = ([0.0; LEAF], [[0.0; LEAF]; LEAF]);
    beside[..size - 1].copy_from_slice(&off_diagonal[..size - 1]);
    (0..size).for_each(|i| vectors[i][i] = 1.0);
    // The floor keeps the squares below from underflowing.
    let scale = largest_magnitude(values.iter().chain(&beside));
    let negligible = (f64::EPSILON / 2.0 * scale).max(1e-100);
    let mut top = 0;
    for _ in 0..30 * size {
        while beside[top].abs() <= negligible {
            top += 1;
            if top == size {
                return Some(vectors);
            }
        }
        let end = top + beside[top..].iter().position(|entry| entry.abs() <= negligible)?;
        // Wilkinson's shift: the eigenvalue of the top corner that is nearer to its first entry.
        let half = (values[top + 1] - values[top]) / 2.0;
        let square = beside[top] * beside[top];
        let shift = values[top] - square / (half + (half * half + square).sqrt().copysign(half));
        let (mut lower, mut sine, mut cosine, mut moved) = (values[end] - shift, 1.0, 1.0, 0.0);
        for i in (top..end).rev() {
            let (bulge, kept) = (sine * beside[i], cosine * beside[i]);
            let length = (bulge * bulge + lower * lower).sqrt();
            (sine, cosine) =
                if length > 1e-150 { (bulge / length, lower / length) } else { (0.0, 1.0) };
            beside[i + 1] = length;
            let below = values[i + 1] - moved;
            let change = (values[i] - below) * sine + 2.0 * cosine * kept;
            moved = sine * change;
            (values[i + 1], lower) = (below + moved, cosine * change - kept);
            let [upper, next] = vectors.get_disjoint_mut([i, i + 1]).ok()?;
            for (a, b) in upper.iter_mut().zip(next) {
                (*a, *b) = (cosine * *a - sine * *b, sine * *a + cosine * *b);
            }
        }
        values[top] -= moved;
        (beside[top], beside[end]) = (lower, 0.0);
    }
    None
}
