//! Sums a run of consecutive blocks.

use std::marker::PhantomData;
use std::ops::Range;

use eigenpipe_simd::elementwise::all_finite;

use super::blocking::{BATCH, Blocking};
use super::centre::{Centred, Figure, Form};
use super::corrections::{Corrections, add_figures};
use crate::data::{Reader, Rows};
use crate::moments::Moments;
use crate::{Result, parallel};

/// Column ranges whose squares, even when weighted, `f32` holds in full.
const F32_RANGES: Range<f32> = 1e-12..1e15;
const F32_LEAST_WEIGHT: f64 = 1e-10;

#[derive(Default)]
pub struct Workspace {
    blocks: Vec<(Reader, Centred)>,
    corrections: Corrections,
}

impl Blocking {
    pub fn summarize(
        &self,
        rows: &Rows,
        range: Range<usize>,
        workspace: &mut Workspace,
    ) -> Result<Moments> {
        let width = self.width;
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
                self.centre(rows, start..end.min(start + self.block_rows), reader, centred)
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
                parallel::report(end as f64 / self.length as f64)?;
            }
            let next = rows.source.ahead(end..range.end.min(end + span));
            let is_due =
                end == range.end || (end - range.start).is_multiple_of(BATCH * self.block_rows);
            if let Some(comoments) = &mut sums.comoments {
                self.add_products(comoments, blocks, is_due.then_some(corrections), next)?;
                corrections.count *= usize::from(!is_due);
            }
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
        rows: &Rows,
        range: Range<usize>,
        reader: &mut Reader,
        centred: &mut Centred,
    ) -> Result<()> {
        let width = self.width;
        if matches!(self.form, Form::Pairs | Form::Quads) {
            centred.fill_with_integers(&rows.read(range, reader)?, width, self.form);
            return Ok(());
        }
        if self.form == Form::Single {
            let block = rows.read::<f32>(range.clone(), reader)?;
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
        centred.fill(&rows.read::<f64>(range.clone(), reader)?, width, self.comoments);
        // Finite values that overflow here show later, as a variance out of range.
        if all_finite(centred.figure::<f64>(Figure::Residual)) {
            Ok(())
        } else {
            rows.refuse(range, |value| !value.is_finite())
        }
    }
}
