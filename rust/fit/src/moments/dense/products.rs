//! Adds the products of packed blocks to an upper triangle.

use std::ops::Range;

use eigenpipe_simd::{Accumulate, Ahead, Operand, Pair, Part, Term, Unbiased, multiply, padded};
use ndarray::Array2;

use super::blocking::Blocking;
use super::centre::{Centred, Figure, Form};
use super::corrections::Corrections;
use crate::{Result, parallel};

/// Rows of the sums that one thread updates at a time: whole tiles on every instruction set.
const BAND: usize = 48;

impl Blocking {
    /// Also adds any `corrections`. `next` is what will be read after these blocks.
    pub(super) fn add_products<Scratch: Sync>(
        &self,
        comoments: &mut Array2<f64>,
        blocks: &[(Scratch, Centred)],
        corrections: Option<&Corrections>,
        next: Ahead,
    ) -> Result<()> {
        let width = self.width;
        let stride = comoments.ncols();
        let totals = comoments.as_slice_mut().expect("row-major");
        let add_band = |first: usize, totals: &mut [f64], ahead| {
            let mut band = Band {
                lines: first..first + totals.len() / stride,
                width,
                totals: &mut totals[first..],
                stride,
            };
            for (_, block) in blocks.iter().filter(|(_, block)| block.rows > 0) {
                match block.form {
                    Form::Pairs => band.add::<Pair>(
                        block.operand(),
                        block.operand(),
                        block.rows.div_ceil(2),
                        ahead,
                    ),
                    Form::Quads => band.add_quads(block, ahead),
                    Form::Single => {
                        band.add::<f32>(block.operand(), block.operand(), block.rows, ahead)
                    }
                    Form::Double => {
                        band.add::<f64>(block.operand(), block.operand(), block.rows, ahead)
                    }
                }
            }
            if let Some(corrections) = corrections {
                let [left, right] = [&corrections.left, &corrections.right]
                    .map(|rows| Operand::columns(rows, width, padded::<f64>(width)));
                band.add(left, right, corrections.count, Ahead::default());
            }
        };
        if self.group == 1 {
            // The rows of a band, as the left factor, stay in L2.
            let band = if width <= 6 * BAND { width } else { 4 * BAND };
            for (index, totals) in totals.chunks_mut(band * stride).enumerate() {
                add_band(
                    index * band,
                    totals,
                    if width <= 6 * BAND { next } else { Ahead::default() },
                );
            }
            return Ok(());
        }
        // The first band is the longest, and should be at most half of a thread's share.
        let band = (width / (4 * parallel::count()).max(16) / 16 * 16).clamp(32, 2 * BAND);
        let cycles = (blocks.len() * self.block_rows * width) as f64 * width as f64 / 32.0;
        parallel::for_each(
            totals.chunks_mut(band * stride).enumerate(),
            cycles,
            |(): &mut (), (index, totals)| {
                add_band(index * band, totals, Ahead::default());
                Ok(())
            },
        )
    }
}

/// Some rows of the upper triangle of sums, starting at their diagonal.
struct Band<'a> {
    lines: Range<usize>,
    width: usize,
    totals: &'a mut [f64],
    stride: usize,
}

impl Band<'_> {
    fn add_quads(&mut self, block: &Centred, ahead: Ahead) {
        let sink = Unbiased {
            totals: Accumulate { totals: self.totals, stride: self.stride },
            line_sums: &block.figure(Figure::Residual)[self.lines.clone()],
        };
        let [left, right] =
            [self.lines.end, self.width].map(|end| block.operand().lines(self.lines.start..end));
        multiply(left, right, block.rows.div_ceil(4), Part::Upper, ahead, sink);
    }

    fn add<T: Term>(&mut self, left: Operand<T>, right: Operand<T>, depth: usize, ahead: Ahead) {
        let sink = Accumulate { totals: self.totals, stride: self.stride };
        multiply(
            left.lines(self.lines.clone()),
            right.lines(self.lines.start..self.width),
            depth,
            Part::Upper,
            ahead,
            sink,
        );
    }
}
