//! How a pass is cut into segments, groups and blocks. Only the shape of the data decides the sums.

use std::ops::Range;

use eigenpipe_simd::DEPTH;

use super::centre::Form;
use crate::data::Rows;
use crate::parallel;
use crate::precision::Precision;

/// Above this width, threads share one matrix of sums; below it, each may have its own.
const SHARED_WIDTH: usize = 1024;
/// What a block and its centred copy may each take of L1.
const BLOCK_BYTES: usize = 14 << 10;

/// Blocks whose corrections are applied together. Any group that divides it gives the same sums.
pub const BATCH: usize = 32;

pub struct Blocking {
    pub length: usize,
    pub width: usize,
    pub comoments: bool,
    /// The narrowest form that a block may be multiplied in.
    pub form: Form,
    pub block_rows: usize,
    /// Blocks that are centred before any is multiplied. Above 1, threads share both jobs.
    pub group: usize,
}

impl Blocking {
    pub fn of(rows: &Rows, comoments: bool, products: Precision) -> Self {
        let (length, width) = (rows.source.n_rows(), rows.width());
        let are_bytes = comoments && rows.are_unweighted_bytes();
        let form = Form::fastest(products.max(rows.source.precision()), are_bytes, width);
        Self::new([length, width], comoments, form, rows.source.copy_height())
    }

    /// `copy_height` is the fewest rows that are worth reading at a time.
    pub fn new(
        [length, width]: [usize; 2],
        comoments: bool,
        form: Form,
        copy_height: usize,
    ) -> Self {
        let in_cache =
            (BLOCK_BYTES / (width * if form == Form::Double { 8 } else { 4 })).next_multiple_of(8);
        let block_rows = match form {
            Form::Pairs | Form::Quads => 2 * DEPTH,
            _ if !comoments => in_cache.max(copy_height).clamp(32, DEPTH),
            _ if in_cache >= 96 => in_cache.min(DEPTH),
            _ => DEPTH,
        };
        let shared = comoments && (width > SHARED_WIDTH || (width >= 256 && length < 96 * width));
        let group = if shared { parallel::count().next_power_of_two().clamp(8, BATCH) } else { 1 };
        Self { length, width, comoments, form, block_rows, group }
    }

    /// The precision that the products come out in. Those of integers are exact.
    pub fn products(&self) -> Precision {
        if self.form == Form::Single { Precision::Single } else { Precision::Double }
    }

    /// The `f64` values that all threads hold at once.
    pub fn values_held(&self) -> f64 {
        let (length, width) = (self.length, self.width);
        let partials = (3 * parallel::count()).min(self.segments().len());
        let each_column =
            usize::from(self.comoments) * width + 2 * length.min(self.block_rows * self.group) + 16;
        partials as f64 * width as f64 * each_column as f64
    }

    pub fn cycles(&self) -> f64 {
        let width = self.width as f64;
        let products =
            if self.comoments { width * width / 2.0 / self.products().throughput() } else { 0.0 };
        self.length as f64 * (4.0 + width / 2.0 + products)
    }

    /// Long enough to repay a merge, and short enough to answer an interrupt.
    pub fn segments(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Send + use<> {
        let length = self.length;
        let worth_merging = (length / if self.comoments { 2048.max(6 * self.width) } else { 64 })
            .min((self.cycles() / parallel::PARALLEL_CYCLES) as usize);
        let count = worth_merging.min(64.max((self.cycles() / 1e7) as usize)) & !1;
        parallel::pieces(
            length,
            if self.group > 1 || count == 0 {
                length
            } else {
                length.div_ceil(count).next_multiple_of(8)
            },
        )
    }
}
