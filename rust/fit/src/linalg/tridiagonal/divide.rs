//! Cuppen's divide and conquer for the symmetric tridiagonal eigenproblem.
//!
//! Each eigenpair keeps one slot: an entry of `values` and a row of `vectors`. A merge leaves the
//! pairs that deflate where they are and overwrites the others, so slots are in no order.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use eigenpipe_simd::elementwise::largest_magnitude;
use eigenpipe_simd::{Buffer, DEPTH, Operand, Part, Store, multiply, padded};
use ndarray::Array2;

use super::eigenpairs::Tridiagonal;
use super::ql::{self, LEAF};
use super::secular::{self, Root};
use crate::linalg::gemm::{capacity, pack_rows, row_stride};
use crate::{Error, Result, parallel};

/// Columns of the old vectors that are packed together.
const SLIVER: usize = 192;
/// The most new vectors that one thread works out together.
const GROUP: usize = 128;

/// All eigenvalues, descending and within a few roundings of the largest, and the eigenvectors of
/// the first `count`.
pub fn eigenpairs(matrix: &Tridiagonal, count: usize) -> Result<(Vec<f64>, Array2<f64>)> {
    let size = matrix.diagonal.len();
    let (values, mut vectors) = solve(matrix, if count == 0 { 2 } else { size }, count)?;
    let slots: Vec<usize> = ascending(&values).into_iter().rev().collect();
    // Sorting in place is quicker than touching as much new memory.
    for (rank, mut slot) in slots[..count].iter().copied().enumerate() {
        while slot < rank {
            slot = slots[slot];
        }
        if slot > rank {
            let (before, after) = vectors.split_at_mut(slot * size);
            before[rank * size..][..size].swap_with_slice(&mut after[..size]);
        }
    }
    vectors.truncate(count * size);
    vectors.shrink_to_fit();
    let vectors = Array2::from_shape_vec((count, size), vectors).expect("whole rows");
    Ok((slots.iter().map(|&slot| values[slot]).collect(), vectors))
}

fn ascending(values: &[f64]) -> Vec<usize> {
    let mut slots: Vec<usize> = (0..values.len()).collect();
    slots.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    slots
}

/// Only the vectors of the `wanted` largest values are finished.
fn solve(matrix: &Tridiagonal, width: usize, wanted: usize) -> Result<(Vec<f64>, Vec<f64>)> {
    let (size, beside) = (matrix.diagonal.len(), &matrix.off_diagonal[..]);
    let mut values = matrix.diagonal.clone();
    let mut vectors = vec![0.0; size * width];
    let mut whole =
        Block { beside, first: 0, values: &mut values, vectors: &mut vectors, width, wanted };
    // Small blocks are shared out whole, and larger merges share their own work.
    let small = size.div_ceil(parallel::count()).clamp(2 * LEAF, 512);
    let mut blocks = Vec::new();
    whole.reborrow().cut(small, &mut blocks);
    let cycles = (size * (4000 + 20 * small)) as f64;
    parallel::for_each(blocks.into_iter(), cycles, |workspace, mut block| {
        block.solve(0, workspace)
    })?;
    whole.solve(small, &mut Workspace::default())?;
    Ok((values, vectors))
}

#[derive(Default)]
struct Workspace {
    /// The old vectors, in slivers of columns.
    packed: Vec<Buffer>,
}

/// A square on the diagonal, with the slots of its eigenpairs.
struct Block<'a> {
    beside: &'a [f64],
    first: usize,
    values: &'a mut [f64],
    vectors: &'a mut [f64],
    /// The length of a row. Rows of 2 hold a vector's first and last entries, all that values need.
    width: usize,
    wanted: usize,
}

/// An old pair that does not deflate.
#[derive(Clone, Copy)]
struct Pole {
    slot: usize,
    /// Its entry of the rank-one update.
    update: f64,
    /// Whether its vector reaches into each half.
    halves: [bool; 2],
}

impl<'a> Block<'a> {
    fn reborrow(&mut self) -> Block<'_> {
        Block { values: self.values, vectors: self.vectors, ..*self }
    }

    fn halves(self) -> [Self; 2] {
        let (middle, wanted) = (self.values.len() / 2, usize::MAX);
        let values = self.values.split_at_mut(middle);
        let vectors = self.vectors.split_at_mut(middle * self.width);
        let first = self.first + middle;
        [
            Self { values: values.0, vectors: vectors.0, wanted, ..self },
            Self { values: values.1, vectors: vectors.1, wanted, first, ..self },
        ]
    }

    fn cut(self, small: usize, blocks: &mut Vec<Self>) {
        if self.values.len() <= small {
            return blocks.push(self);
        }
        self.halves().into_iter().for_each(|half| half.cut(small, blocks));
    }

    /// Blocks of up to `solved` rows are done already.
    fn solve(&mut self, solved: usize, workspace: &mut Workspace) -> Result<()> {
        match self.values.len() {
            size if size <= solved => {}
            ..=LEAF => self.solve_leaf()?,
            _ => {
                for mut half in self.reborrow().halves() {
                    half.solve(solved, workspace)?;
                }
                self.merge(workspace)?;
            }
        }
        Ok(())
    }

    /// Solves a small block, torn from its neighbours. The merges put back what that takes.
    fn solve_leaf(&mut self) -> Result<()> {
        let (first, size) = (self.first, self.values.len());
        self.values[0] -= first.checked_sub(1).map_or(0.0, |above| self.beside[above].abs());
        self.values[size - 1] -= self.beside[first + size - 1].abs();
        let vectors = ql::eigenpairs(self.values, &self.beside[first..])
            .ok_or_else(|| Error::Solver("the QL method did not converge".into()))?;
        for (row, vector) in self.vectors.chunks_mut(self.width).zip(&vectors) {
            match row {
                [head, tail] => (*head, *tail) = (vector[0], vector[size - 1]),
                _ => row[first..first + size].copy_from_slice(&vector[..size]),
            }
        }
        Ok(())
    }

    /// The entries of a row that belong to each half.
    fn columns(&self) -> [Range<usize>; 2] {
        let (first, size) = (self.first, self.values.len());
        let middle = first + size / 2;
        if self.width == 2 { [0..1, 1..2] } else { [first..middle, middle..first + size] }
    }

    /// The pairs that the update changes, by ascending value. The rest are final.
    fn deflate(&mut self, joint: f64, scale: f64) -> Vec<Pole> {
        let (middle, width, [left, right]) = (self.values.len() / 2, self.width, self.columns());
        let tolerance = 2.0 * f64::EPSILON * scale;
        let mut poles: Vec<Pole> = Vec::with_capacity(self.values.len());
        for slot in ascending(self.values) {
            let (row, is_upper) = (&mut self.vectors[slot * width..][..width], slot < middle);
            let entry = match (width, is_upper) {
                (2, _) => std::mem::take(&mut row[usize::from(is_upper)]),
                (_, true) => row[left.end - 1],
                (_, false) => row[right.start],
            };
            let update = entry * FRAC_1_SQRT_2.copysign(if is_upper { 1.0 } else { joint });
            if (2.0 * joint * update).abs() <= tolerance {
                continue;
            }
            let mut pole = Pole { slot, update, halves: [is_upper, !is_upper] };
            // Two values that are close enough are rotated until one has no part in the update.
            if let Some(&last) = poles.last() {
                let length = (last.update * last.update + update * update).sqrt();
                let (cosine, sine) = (update / length, last.update / length);
                let gap = self.values[slot] - self.values[last.slot];
                if (gap * cosine * sine).abs() <= tolerance {
                    let rows = [last.slot, slot]
                        .map(|row| row * width + left.start..row * width + right.end);
                    let [quiet, kept] = self.vectors.get_disjoint_mut(rows).expect("two rows");
                    for (a, b) in quiet.iter_mut().zip(kept) {
                        (*a, *b) = (cosine * *a - sine * *b, sine * *a + cosine * *b);
                    }
                    self.values[last.slot] += gap * sine * sine;
                    self.values[slot] -= gap * sine * sine;
                    pole.update = length;
                    pole.halves = [0, 1].map(|half| pole.halves[half] || last.halves[half]);
                    poles.pop();
                }
            }
            poles.push(pole);
        }
        poles
    }

    fn merge(&mut self, workspace: &mut Workspace) -> Result<()> {
        let joint = self.beside[self.first + self.values.len() / 2 - 1];
        let scale = largest_magnitude(&*self.values).max(2.0 * joint.abs()).max(1e-100);
        let poles = self.deflate(joint, scale);
        let count = poles.len();
        // A power of two, so that the poles stay exactly as far apart.
        let unit = f64::from_bits(scale.to_bits() & f64::INFINITY.to_bits());
        let places: Vec<f64> = poles.iter().map(|pole| self.values[pole.slot] / unit).collect();
        let strength = 2.0 * joint.abs() / unit;
        let mut weights: Vec<f64> =
            poles.iter().map(|pole| strength * pole.update.powi(2)).collect();

        let (mut roots, squared) = (vec![Root::default(); count], (count * count) as f64);
        let groups = roots.chunks_mut(32).enumerate();
        parallel::for_each(
            groups,
            1e3 * count as f64 + 6.0 * squared,
            |(): &mut (), (group, roots)| {
                for (root, index) in roots.iter_mut().zip(32 * group..) {
                    *root = secular::root(&places, &weights, index);
                }
                Ok(())
            },
        )?;
        for (pole, root) in poles.iter().zip(&roots) {
            self.values[pole.slot] = (root.origin + root.offset) * unit;
        }
        if count == 0 || self.wanted == 0 {
            return Ok(());
        }
        let groups = weights.chunks_mut(128).enumerate();
        parallel::for_each(groups, squared, |(): &mut (), (group, out)| {
            secular::exact_weights(&places, &roots, 128 * group, out);
            Ok(())
        })?;

        // In this order, the vectors that reach into a half are consecutive.
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&index| (poles[index].halves[1], !poles[index].halves[0]));
        let reaching = |half: usize| poles.iter().filter(|pole| pole.halves[half]).count();
        let terms = [0..reaching(0), count - reaching(1)..count];
        let exact = |&index: &usize| weights[index].abs().sqrt().copysign(poles[index].update);
        let change = Change {
            slots: order.iter().map(|&index| poles[index].slot).collect(),
            poles: order.iter().map(|&index| places[index]).collect(),
            update: order.iter().map(exact).collect(),
            terms,
        };
        let least = match self.values.len().checked_sub(self.wanted) {
            Some(rank) => self.values[ascending(self.values)[rank]],
            None => f64::NEG_INFINITY,
        };
        let mut root_of = vec![None; self.values.len()];
        for (pole, root) in poles.iter().zip(roots) {
            root_of[pole.slot] = (self.values[pole.slot] >= least).then_some(root);
        }
        self.change_basis(&change, root_of, workspace)
    }

    /// Overwrites each slot that has a root with that root's combination of the old vectors.
    fn change_basis(
        &mut self,
        change: &Change,
        root_of: Vec<Option<Root>>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (width, count) = (self.width, change.slots.len());
        let mut slivers = Vec::new();
        for (columns, terms) in self.columns().into_iter().zip(&change.terms) {
            for first in columns.clone().step_by(SLIVER) {
                slivers.push((first..columns.end.min(first + SLIVER), terms.clone()));
            }
        }
        let length = |(columns, terms): &(Range<usize>, Range<usize>)| {
            padded::<f64>(columns.len()) * capacity(terms.len())
        };
        let total: usize = slivers.iter().map(length).sum();
        let packed = &mut workspace.packed;
        packed.resize_with(packed.len().max(slivers.len()), Buffer::default);
        let (old, each) = (&*self.vectors, slivers.iter().zip(packed.iter_mut()));
        parallel::for_each(each, 2.0 * total as f64, |(): &mut (), (sliver, panels)| {
            let (columns, slots) = (&sliver.0, &change.slots[sliver.1.clone()]);
            let rows = slots.iter().map(|slot| &old[slot * width + columns.start..]);
            pack_rows(rows, columns.len(), capacity(slots.len()), panels.take(length(sliver)));
            Ok(())
        })?;

        let rows = self.vectors.chunks_mut(width).zip(root_of);
        let mut rows: Vec<_> = rows.filter_map(|(row, root)| Some((row, root?))).collect();
        // Each vector is worked out by itself, so the cut may follow the number of threads.
        let cycles = (rows.len() * (count + total / 8)) as f64;
        let threads = parallel::count().min(1 + (cycles / parallel::PARALLEL_CYCLES) as usize);
        let groups = rows.len().div_ceil(GROUP).max(1).next_multiple_of(threads);
        let height = rows.len().div_ceil(groups).max(1).next_multiple_of(8);
        let combine = |buffer: &mut Buffer, rows: &mut [(&mut [f64], Root)]| {
            let (pitch, stride) = (row_stride(count), row_stride(slivers[0].0.len() + 1));
            let (amounts, sums) =
                buffer.take::<f64>(rows.len() * (pitch + stride)).split_at_mut(rows.len() * pitch);
            for (out, (_, root)) in amounts.chunks_mut(pitch).zip(&*rows) {
                secular::vector(&change.poles, &change.update, *root, &mut out[..count]);
            }
            for ((columns, terms), panels) in slivers.iter().zip(&*packed) {
                parallel::checkpoint_after(
                    (rows.len() * columns.len() * terms.len()) as f64 / 8.0,
                )?;
                let right = Operand::panels(panels.view(), columns.len(), capacity(terms.len()));
                if terms.is_empty() {
                    sums.fill(0.0);
                }
                for part in parallel::pieces(terms.len(), DEPTH) {
                    let left =
                        Operand::rows(&amounts[terms.start + part.start..], rows.len(), pitch);
                    let ahead = right.ahead(part.end..terms.len().min(part.end + DEPTH));
                    let sink = Store { values: sums, stride, resume: part.start > 0 };
                    multiply(left, right.skip(part.start), part.len(), Part::All, ahead, sink);
                }
                for ((row, _), sums) in rows.iter_mut().zip(sums.chunks(stride)) {
                    // Entries decay fast away from their block, and subnormal ones are slow.
                    for (out, &sum) in row[columns.clone()].iter_mut().zip(sums) {
                        *out = if sum.abs() < 1e-100 { 0.0 } else { sum };
                    }
                }
            }
            Ok(())
        };
        parallel::for_each(rows.chunks_mut(height), cycles, combine)
    }
}

/// The old vectors that a merge combines, and what gives the amount of each.
struct Change {
    slots: Vec<usize>,
    poles: Vec<f64>,
    update: Vec<f64>,
    /// Those that reach into each half.
    terms: [Range<usize>; 2],
}
