//! Sums a run of consecutive blocks.

use std::marker::PhantomData;
use std::ops::Range;

use eigenpipe_simd::elementwise::all_finite;
use eigenpipe_simd::{Accumulate, Ahead, Operand, Pair, Part, Term, Unbiased, multiply, padded};

use super::centre::{Centred, Figure, Form};
use super::corrections::{Corrections, add_figures};
use super::pass::{BATCH, Pass};
use crate::data::Reader;
use crate::moments::Moments;
use crate::{Result, parallel};

/// Column ranges whose squares, even when weighted, `f32` holds in full.
const F32_RANGES: Range<f32> = 1e-12..1e15;
const F32_LEAST_WEIGHT: f64 = 1e-10;
/// Rows of the sums that one thread updates at a time: whole tiles on every instruction set.
const BAND: usize = 48;

#[derive(Default)]
pub struct Workspace {
    blocks: Vec<(Reader, Centred)>,
    corrections: Corrections,
}

impl Pass<'_> {
    pub fn summarize(&self, range: Range<usize>, workspace: &mut Workspace) -> Result<Moments> {
        let width = self.rows.width();
        // Until the end, its second moments are sums.
        let mut sums = Moments::empty(width, self.comoments);
        let Workspace { blocks, corrections } = workspace;
        blocks.resize_with(self.group, Default::default);
        corrections.count = 0;
        let span = self.group * self.block_rows;
        for first in range.clone().step_by(span) {
            let end = range.end.min(first + span);
            let blocks = &mut blocks[..(end - first).div_ceil(self.block_rows)];
            let centre = |index: usize, (reader, centred): &mut (Reader, Centred)| {
                let start = first + index * self.block_rows;
                self.centre(start..end.min(start + self.block_rows), reader, centred)
            };
            if let [only] = blocks {
                centre(0, only)?;
            } else {
                parallel::for_each(
                    blocks.iter_mut().enumerate(),
                    (span * width) as f64,
                    |(): &mut (), (index, block)| centre(index, block),
                )?;
            }
            for (_, block) in blocks.iter().filter(|(_, block)| block.rows > 0) {
                match block.form {
                    Form::Double => add_figures(&mut sums, block, corrections, PhantomData::<f64>),
                    _ => add_figures(&mut sums, block, corrections, PhantomData::<f32>),
                }
            }
            if self.group > 1 || end == range.end {
                parallel::report(end as f64 / self.rows.source.n_rows() as f64)?;
            }
            let next = self.rows.source.ahead(end..range.end.min(end + span));
            let is_due =
                end == range.end || (end - range.start).is_multiple_of(BATCH * self.block_rows);
            self.add_products(&mut sums, blocks, corrections, is_due, next)?;
        }
        let fraction = if sums.count > 0 { 1.0 / sums.weight } else { 0.0 };
        match &mut sums.comoments {
            Some(comoments) => {
                let stride = comoments.ncols().max(1);
                let rows = comoments.as_slice_mut().expect("row-major").chunks_mut(stride);
                let rows = rows.zip(&mut sums.squares).enumerate();
                let cycles = (width * width) as f64 / 4.0;
                parallel::for_each(rows, cycles, |(): &mut (), (i, (row, square))| {
                    row[i..width].iter_mut().for_each(|sum| *sum *= fraction);
                    *square = row[i];
                    Ok(())
                })?;
            }
            None => sums.squares.iter_mut().for_each(|sum| *sum *= fraction),
        }
        Ok(sums)
    }

    fn centre(
        &self,
        range: Range<usize>,
        reader: &mut Reader,
        centred: &mut Centred,
    ) -> Result<()> {
        let width = self.rows.width();
        if matches!(self.form, Form::Pairs | Form::Quads) {
            centred.fill_with_integers(&self.rows.read(range, reader)?, width, self.form);
            return Ok(());
        }
        if self.form == Form::Single {
            let block = self.rows.read::<f32>(range.clone(), reader)?;
            let light = block.weights.is_some_and(|weights| {
                weights.iter().fold(false, |light, &weight| light | (weight < F32_LEAST_WEIGHT))
            });
            centred.fill(&block, width, self.comoments);
            let ranges = centred
                .figure::<f32>(Figure::Maximum)
                .iter()
                .zip(centred.figure::<f32>(Figure::Minimum));
            let in_range = ranges.fold(true, |fine, (high, low)| {
                fine & ((high == low) | F32_RANGES.contains(&(high - low)))
            });
            if in_range && !light && all_finite(centred.figure::<f32>(Figure::Residual)) {
                return Ok(());
            }
        }
        centred.fill(&self.rows.read::<f64>(range.clone(), reader)?, width, self.comoments);
        // Finite values that overflow here show later, as a variance out of range.
        if all_finite(centred.figure::<f64>(Figure::Residual)) {
            Ok(())
        } else {
            self.rows.refuse(range, |value| !value.is_finite())
        }
    }

    fn add_products(
        &self,
        sums: &mut Moments,
        blocks: &[(Reader, Centred)],
        corrections: &mut Corrections,
        is_due: bool,
        next: Ahead,
    ) -> Result<()> {
        let width = sums.width();
        let Some(comoments) = &mut sums.comoments else { return Ok(()) };
        let stride = comoments.ncols();
        let totals = comoments.as_slice_mut().expect("row-major");
        let due = if is_due { std::mem::take(&mut corrections.count) } else { 0 };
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
            if due > 0 {
                let [left, right] = [&corrections.left, &corrections.right]
                    .map(|rows| Operand::columns(rows, width, padded::<f64>(width)));
                band.add(left, right, due, Ahead::default());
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
