//! A dense map with so few outputs that they would leave most of a vector empty.
//!
//! Its lanes run along the inputs instead, and each output is one dot product.

use eigenpipe_simd::elementwise::load;
use eigenpipe_simd::{Buffer, Real, arch, lanes, prefetch};
use pulp::Simd;

use crate::Matrix;

/// With more, adding up the lanes costs what they save.
pub const MOST_OUTPUTS: usize = 5;
/// How far ahead of the rows their memory is fetched.
const AHEAD_BYTES: usize = 4096;

pub struct Narrow<T> {
    inputs: usize,
    /// For each vector of inputs, its centre and then its weights for each output. The last vector
    /// ends with the row, and has weights of 0 where it overlaps the one before.
    table: Buffer,
    offset: Vec<T>,
}

impl<T: Real> Narrow<T> {
    /// The inputs must fill a vector.
    pub fn new(center: &[T], matrix: &Matrix, offset: &[T]) -> Self {
        let (inputs, outputs, lanes) = (matrix.rows(), matrix.columns(), lanes::<T>());
        let mut table = Buffer::default();
        let entries = table.take::<T>(inputs.next_multiple_of(lanes) * (1 + outputs));
        for (part, first) in entries.chunks_mut(lanes * (1 + outputs)).zip((0..).step_by(lanes)) {
            for (lane, input) in (first.min(inputs - lanes)..).take(lanes).enumerate() {
                part[lane] = center[input];
                for output in (0..outputs).filter(|_| input >= first) {
                    part[(1 + output) * lanes + lane] = super::weight(matrix.at(input, output));
                }
            }
        }
        Self { inputs, table, offset: offset[..outputs].to_vec() }
    }

    #[inline]
    pub fn apply(&self, values: &[T], out: &mut [T]) {
        match self.offset.len() {
            1 => project(self, values, out.as_chunks_mut::<1>().0),
            2 => project(self, values, out.as_chunks_mut::<2>().0),
            3 => project(self, values, out.as_chunks_mut::<3>().0),
            4 => project(self, values, out.as_chunks_mut::<4>().0),
            _ => project(self, values, out.as_chunks_mut::<MOST_OUTPUTS>().0),
        }
    }

    /// Maps `ROWS` rows, which share the loads of the table. Each gets the same sums as alone.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const N: usize>(
        &self,
        simd: S,
        values: &[T],
        out: &mut [[T; N]; ROWS],
    ) {
        let (inputs, lanes) = (self.inputs, T::lanes::<S>());
        let rows: [_; ROWS] = std::array::from_fn(|row| &values[row * inputs..][..inputs]);
        let table = &self.table.view::<T::Vector<S>>()[..inputs.div_ceil(lanes) * (1 + N)];
        let mut sums = [[T::splat(simd, T::zero()); N]; ROWS];
        for (index, part) in table.chunks_exact(1 + N).enumerate() {
            let first = (index * lanes).min(inputs - lanes);
            for (sums, row) in sums.iter_mut().zip(rows) {
                let values = &row[first..first + lanes];
                prefetch(values.as_ptr().addr() + AHEAD_BYTES.max(ROWS * size_of_val(row)));
                let centred = T::vsub(simd, load::<S, T>(values), part[0]);
                for output in 0..N {
                    sums[output] = T::vfma(simd, centred, part[1 + output], sums[output]);
                }
            }
        }
        let offset = &self.offset[..N];
        for row in 0..ROWS {
            for output in 0..N {
                out[row][output] = T::vsum(simd, sums[row][output]) + offset[output];
            }
        }
    }
}

#[pulp::with_simd(project = arch())]
#[inline(always)]
fn project_with<'a, S: Simd, T: Real, const N: usize>(
    simd: S,
    map: &'a Narrow<T>,
    values: &'a [T],
    out: &'a mut [[T; N]],
) {
    let (pairs, last) = out.as_chunks_mut::<2>();
    for (index, out) in pairs.iter_mut().enumerate() {
        map.tile(simd, &values[2 * index * map.inputs..], out);
    }
    if let [out] = last {
        map.tile(simd, &values[values.len() - map.inputs..], std::array::from_mut(out));
    }
}
