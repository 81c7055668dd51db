//! Co-moments as `FᵀF`, where `F` has one row fewer than the data.

use std::sync::Arc;

use eigenpipe_simd::{Accumulate, Ahead, Buffer, DEPTH, Operand, Part, padded};
use ndarray::{Array2, ArrayView2, Axis, aview1, s};

use crate::data::{Reader, Rows, Strided};
use crate::linalg::{Eigh, capacity, gram, multiply, pack_rows};
use crate::moments::merge::Moments;
use crate::{Result, memory, parallel};

#[derive(Clone, Default)]
pub struct Factor {
    /// Blocks of rows, each to be multiplied by its number, so that a merge copies no row.
    blocks: Vec<(Arc<Array2<f64>>, f64)>,
    /// Whether its rows are principal axes, from which the data's rows cannot be worked out.
    pub is_principal: bool,
}

fn require(rows: usize, width: usize) -> Result<()> {
    let job = || format!("A summary of {rows} rows and {width} columns");
    memory::require(2.0 * rows as f64 * width as f64, job, "Fit the rows at once.")
}

impl Factor {
    pub fn new(block: Array2<f64>, is_principal: bool) -> Self {
        Self { blocks: vec![(Arc::new(block), 1.0)], is_principal }
    }

    /// The weighted deviations of `rows`, reflected so that their mean, which is 0, is one row.
    pub fn of(rows: &Rows, moments: &Moments) -> Result<Self> {
        let (count, width) = (rows.count(), rows.width());
        if count < 2 {
            return Ok(Self::default());
        }
        require(count, width)?;
        let (mut values, mut reader) = (Vec::with_capacity((count - 1) * width), Reader::default());
        let (mut first, total) = (Vec::new(), moments.weight / rows.weight_unit());
        for range in parallel::pieces(rows.source.n_rows(), 16) {
            let block = rows.read::<f64>(range, &mut reader)?;
            for (index, row) in block.values.chunks_exact(width).take(block.rows).enumerate() {
                let root = (block.weights.map_or(1.0, |weights| weights[index]) / total).sqrt();
                let mean = moments.origin.iter().zip(&moments.offset);
                let deviations =
                    row.iter().zip(mean).map(|(x, (origin, offset))| (x - origin) - offset);
                if first.is_empty() {
                    first.extend(deviations.map(|deviation| deviation * root / (1.0 + root)));
                } else {
                    values.extend(deviations.zip(&first).map(|(own, first)| root * (own - first)));
                }
            }
        }
        Ok(Self::new(
            Array2::from_shape_vec((count - 1, width), values).expect("whole rows"),
            false,
        ))
    }

    pub fn rows(&self) -> usize {
        self.blocks.iter().map(|(block, _)| block.nrows()).sum()
    }

    /// The factor of both parts, given their fractions of the weight and the difference of their means.
    pub fn merged(mut self, ours: f64, other: Self, theirs: f64, difference: Vec<f64>) -> Self {
        self.blocks.iter_mut().for_each(|(_, scale)| *scale *= ours.sqrt());
        let later = other.blocks.into_iter().map(|(block, scale)| (block, scale * theirs.sqrt()));
        let between = Array2::from_shape_vec((1, difference.len()), difference).expect("one row");
        self.blocks.extend(later.chain([(Arc::new(between), (ours * theirs).sqrt())]));
        Self { is_principal: false, ..self }
    }

    pub fn mapped(&self, map: impl Fn(ArrayView2<f64>) -> Array2<f64>) -> Self {
        let blocks = self.blocks.iter().map(|(block, scale)| (Arc::new(map(block.view())), *scale));
        Self { blocks: blocks.collect(), ..*self }
    }

    pub fn joined(&self, width: usize) -> Result<Array2<f64>> {
        require(self.rows(), width)?;
        let mut values = Vec::with_capacity(self.rows() * width);
        for (block, scale) in &self.blocks {
            values.extend(block.as_slice().expect("row-major").iter().map(|value| value * scale));
        }
        Ok(Array2::from_shape_vec((self.rows(), width), values).expect("whole rows"))
    }

    /// `FᵀF` on and above the diagonal, plus a fraction of some `earlier` co-moments.
    pub fn comoments(
        &self,
        width: usize,
        earlier: Option<(&Array2<f64>, f64)>,
    ) -> Result<Array2<f64>> {
        const BAND: usize = 96;
        require(self.rows(), width)?;
        let rows: Vec<(&[f64], f64)> = (self.blocks.iter())
            .flat_map(|(block, scale)| {
                block.as_slice().expect("row-major").chunks(width).map(|row| (row, *scale))
            })
            .collect();
        let mut packed: Vec<_> = rows.chunks(DEPTH).map(|rows| (rows, Buffer::default())).collect();
        let values = (rows.len() * width) as f64;
        parallel::for_each(packed.iter_mut(), values, |(): &mut (), (rows, panels)| {
            let capacity = capacity(rows.len());
            let panels = panels.take::<f64>(padded::<f64>(width) * capacity);
            pack_rows(rows.iter().map(|(row, _)| *row), width, capacity, panels);
            let lanes = eigenpipe_simd::lanes::<f64>();
            for panel in panels.chunks_mut(lanes * capacity) {
                for (vector, (_, scale)) in panel.chunks_mut(lanes).zip(*rows) {
                    vector.iter_mut().for_each(|value| *value *= scale);
                }
            }
            Ok(())
        })?;
        let stride = padded::<f32>(width);
        let mut sums = Array2::zeros((width, stride));
        let bands = sums.as_slice_mut().expect("row-major").chunks_mut(BAND * stride);
        let cycles = (values / 16.0 + width as f64) * width as f64;
        parallel::for_each(
            bands.zip(parallel::pieces(width, BAND)),
            cycles,
            |(): &mut (), (totals, lines)| {
                if let Some((earlier, fraction)) = earlier {
                    for (row, i) in totals.chunks_mut(stride).zip(lines.clone()) {
                        let before = &earlier.row(i).to_slice().expect("row-major")[i..width];
                        row[i..]
                            .iter_mut()
                            .zip(before)
                            .for_each(|(sum, old)| *sum = fraction * old);
                    }
                }
                for (rows, panels) in &packed {
                    parallel::checkpoint()?;
                    let all = Operand::<f64>::panels(panels.view(), width, capacity(rows.len()));
                    let (left, right) = (all.lines(lines.clone()), all.lines(lines.start..width));
                    let sink = Accumulate { totals: &mut totals[lines.start..], stride };
                    eigenpipe_simd::multiply(
                        left,
                        right,
                        rows.len(),
                        Part::Upper,
                        Ahead::default(),
                        sink,
                    );
                }
                Ok(())
            },
        )?;
        Ok(sums)
    }

    pub fn as_one_block(&self, width: usize) -> Result<Self> {
        match self.blocks[..] {
            [(_, 1.0)] => Ok(self.clone()),
            _ => Ok(Self::new(self.joined(width)?, self.is_principal)),
        }
    }

    /// Rotated onto the eigenvectors of its Gram matrix, with every column on one scale. A
    /// triangular factor would leave rows as they are wherever the first columns are constant.
    pub fn on_principal_axes(&self, squares: &[f64]) -> Result<Self> {
        if self.is_principal || self.rows() == 0 {
            return self.as_one_block(squares.len());
        }
        require(2 * self.rows(), squares.len() + self.rows())?;
        let joined = self.joined(squares.len())?;
        let scale = aview1(squares).mapv(|own| if own > 1e-300 { own.sqrt().recip() } else { 0.0 });
        let rotation = Eigh::new(gram((&joined * &scale).view())?)?.vectors(self.rows())?;
        Ok(Self::new(multiply(rotation.view(), joined.view())?, true))
    }

    /// Unweighted rows with mean 0 and these co-moments: the reflection of [`Factor::of`], undone.
    pub fn to_rows(&self, width: usize) -> Result<Rows> {
        let (joined, root) = (self.joined(width)?, ((self.rows() + 1) as f64).sqrt());
        let sum = joined.sum_axis(Axis(0));
        let mut rows = Array2::zeros((joined.nrows() + 1, width));
        rows.row_mut(0).scaled_add(-1.0, &sum);
        let mut later = rows.slice_mut(s![1.., ..]);
        later.scaled_add(root, &joined);
        later.scaled_add(-1.0 / (root + 1.0), &sum);
        Ok(Rows::new(Arc::new(Strided::from_vec(rows.into_raw_vec_and_offset().0, width))))
    }
}
