//! Small symmetric systems in the caller's memory. A matrix is its lower triangle, row after row.

/// Evaluates `$body` with `$size` as a constant if it is small, so that the loops over it unroll.
/// WebAssembly goes without, for a smaller download.
#[doc(hidden)]
#[macro_export]
macro_rules! unrolled {
    ($size:ident => $body:expr) => {
        $crate::unrolled!($size => $body; 0 1 2 3 4 5 6)
    };
    ($size:ident => $body:expr; $($small:literal)*) => {
        match $size {
            $($small if !cfg!(target_arch = "wasm32") => {
                let $size: usize = $small;
                $body
            })*
            _ => $body,
        }
    };
}

/// The number of entries in the first `rows` rows of a triangle.
#[inline(always)]
pub const fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}

/// Over the length of the shorter slice, in an order that no instruction set changes.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let length = a.len().min(b.len());
    let ((a, last_a), (b, last_b)) = (a[..length].as_chunks::<4>(), b[..length].as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..4 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let whole = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    last_a.iter().zip(last_b).fold(whole, |sum, (a, b)| sum + a * b)
}

/// `sums += factor · terms`.
#[inline(always)]
pub fn add_multiple(sums: &mut [f64], factor: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

/// `matrix += factor · vector vectorᵀ`.
#[inline(always)]
pub fn add_square(matrix: &mut [f64], factor: f64, vector: &[f64]) {
    for (row, &entry) in vector.iter().enumerate() {
        add_multiple(&mut matrix[triangle(row)..triangle(row + 1)], factor * entry, vector);
    }
}

/// Overwrites a positive semidefinite matrix with `L`, whose diagonal is kept as its reciprocals.
///
/// A pivot of at most `least` is dropped: its column of `L` is 0, and so is that unknown of any
/// solution. Returns the number of pivots that remain.
#[inline(always)]
pub fn factorize(matrix: &mut [f64], size: usize, least: f64) -> usize {
    let mut rank = 0;
    for index in 0..size {
        let (earlier, rest) = matrix.split_at_mut(triangle(index));
        let (row, diagonal) = rest.split_at_mut(index);
        forward(earlier, row);
        let pivot = diagonal[0] - dot(row, row);
        diagonal[0] = if pivot > least { pivot.sqrt().recip() } else { 0.0 };
        rank += usize::from(pivot > least);
    }
    rank
}

/// `vector = L⁻¹ vector`.
#[inline(always)]
pub fn forward(factor: &[f64], vector: &mut [f64]) {
    for index in 0..vector.len() {
        let row = &factor[triangle(index)..triangle(index + 1)];
        vector[index] = (vector[index] - dot(row, &vector[..index])) * row[index];
    }
}

/// `vector = L⁻ᵀ vector`.
#[inline(always)]
pub fn backward(factor: &[f64], vector: &mut [f64]) {
    for index in (0..vector.len()).rev() {
        let row = &factor[triangle(index)..triangle(index + 1)];
        let solved = vector[index] * row[index];
        vector[index] = solved;
        add_multiple(&mut vector[..index], -solved, row);
    }
}

/// Overwrites `L` with `(L Lᵀ)⁻¹`. `spare` has one entry for each row.
#[inline(always)]
pub fn invert(factor: &mut [f64], spare: &mut [f64]) {
    for index in 0..spare.len() {
        let (earlier, rest) = factor.split_at_mut(triangle(index));
        spare[..index].copy_from_slice(&rest[..index]);
        let reciprocal = rest[index];
        rest[..index].fill(0.0);
        for (other, &entry) in spare[..index].iter().enumerate() {
            add_multiple(rest, -entry * reciprocal, &earlier[triangle(other)..triangle(other + 1)]);
        }
    }
    for index in 0..spare.len() {
        let row = &mut factor[triangle(index)..triangle(index + 1)];
        spare[..=index].copy_from_slice(row);
        row.fill(0.0);
        add_square(factor, 1.0, &spare[..=index]);
    }
}
