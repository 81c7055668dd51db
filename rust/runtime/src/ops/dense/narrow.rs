//! The outputs of a dense map that would leave most of a vector empty.
//!
//! Here the lanes run along the inputs instead, and each output is one dot product.

use eigenpipe_simd::elementwise::load;
use eigenpipe_simd::{Buffer, Real, arch, lanes, prefetch};
use pulp::Simd;

use crate::Matrix;

/// With more, adding up the lanes costs what they save.
pub const MOST_OUTPUTS: usize = 5;
/// WebAssembly's short vectors gain too little to repay the download of these kernels.
pub const IS_BUILT: bool = !cfg!(target_arch = "wasm32");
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
    /// For the matrix's last columns, one for each `offset`. The inputs must fill a vector.
    pub fn new(center: &[T], matrix: &Matrix, offset: Vec<T>) -> Self {
        let (inputs, outputs, lanes) = (matrix.rows(), offset.len(), lanes::<T>());
        let skipped = matrix.columns() - outputs;
        let mut table = Buffer::default();
        let entries = table.take::<T>(inputs.next_multiple_of(lanes) * (1 + outputs));
        for (part, first) in entries.chunks_mut(lanes * (1 + outputs)).zip((0..).step_by(lanes)) {
            for (lane, input) in (first.min(inputs - lanes)..).take(lanes).enumerate() {
                part[lane] = center[input];
                for output in (0..outputs).filter(|_| input >= first) {
                    part[(1 + output) * lanes + lane] =
                        super::weight(matrix.at(input, skipped + output));
                }
            }
        }
        Self { inputs, table, offset }
    }

    pub fn outputs(&self) -> usize {
        self.offset.len()
    }

    /// Writes to the start of rows that are `stride` apart.
    #[inline]
    pub fn apply(&self, values: &[T], out: &mut [T], stride: usize) {
        match self.offset.len() {
            1 => project(self, values, out, stride, [(); 1]),
            2 => project(self, values, out, stride, [(); 2]),
            3 => project(self, values, out, stride, [(); 3]),
            4 => project(self, values, out, stride, [(); 4]),
            _ => project(self, values, out, stride, [(); MOST_OUTPUTS]),
        }
    }

    /// Maps `ROWS` rows, which share the loads of the table. Each gets the same sums as alone.
    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const N: usize>(
        &self,
        simd: S,
        values: &[T],
        out: &mut [T],
        stride: usize,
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
            let out = &mut out[row * stride..][..N];
            for output in 0..N {
                out[output] = T::vsum(simd, sums[row][output]) + offset[output];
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
    out: &'a mut [T],
    stride: usize,
    _outputs: [(); N],
) {
    let (mut first, mut place) = (0, 0);
    while first + map.inputs < values.len() {
        map.tile::<S, 2, N>(simd, &values[first..], &mut out[place..], stride);
        (first, place) = (first + 2 * map.inputs, place + 2 * stride);
    }
    if first < values.len() {
        map.tile::<S, 1, N>(simd, &values[first..], &mut out[place..], stride);
    }
}
