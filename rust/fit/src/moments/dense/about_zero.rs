//! The products of lines that their owner centres and packs itself.

use std::ops::Range;

use eigenpipe_simd::{Ahead, Buffer, padded};
use ndarray::Array2;

use super::blocking::Blocking;
use super::centre::Centred;
use crate::{Result, memory, parallel};

impl Blocking {
    /// The upper triangle of `linesᵀ lines`. `fill` packs some of them, and has a buffer to use.
    pub fn products_about_zero(
        &self,
        fill: impl Fn(Range<usize>, &mut Buffer, &mut Centred) -> Result<()> + Sync,
    ) -> Result<Array2<f64>> {
        let (width, stride) = (self.width, padded::<f32>(self.width));
        let job = || format!("The Gram matrix of {width} rows");
        memory::require(self.values_held(), job, "Use fewer rows.")?;
        let add_segment = |blocks: &mut Vec<(Buffer, Centred)>, segment: Range<usize>| {
            let (mut totals, span) = (Array2::zeros((width, stride)), self.group * self.block_rows);
            blocks.resize_with(self.group, Default::default);
            for first in segment.clone().step_by(span) {
                let end = segment.end.min(first + span);
                let blocks = &mut blocks[..(end - first).div_ceil(self.block_rows)];
                parallel::for_each(
                    blocks.iter_mut().zip((first..end).step_by(self.block_rows)),
                    2.0 * ((end - first) * width) as f64,
                    |(): &mut (), ((buffer, block), start)| {
                        fill(start..end.min(start + self.block_rows), buffer, block)
                    },
                )?;
                self.add_products(&mut totals, blocks, None, Ahead::default())?;
                if self.group > 1 || end == segment.end {
                    parallel::report(end as f64 / self.length as f64)?;
                }
            }
            Ok(totals)
        };
        let add = |totals: &mut Array2<f64>, part: Array2<f64>| *totals += &part;
        let totals = parallel::reduce(self.segments(), self.cycles(), add_segment, add)?;
        let mut entries = totals.expect("there are lines").into_raw_vec_and_offset().0;
        for row in 1..width {
            entries.copy_within(row * stride + row..row * stride + width, row * width + row);
        }
        entries.truncate(width * width);
        Ok(Array2::from_shape_vec((width, width), entries).expect("square"))
    }
}
