//! Steps applied to the stored entries of sparse rows.
//!
//! A function of each column maps all of its zeros to one value, which need not be stored either.

use std::sync::Arc;

use super::column_map::gathered;
use super::{Op, Work, per_column, row_length};
use crate::{Step, fuse};
use eigenpipe_simd::elementwise::all_finite;

pub struct StoredMap {
    ops: Vec<Op<f64>>,
    /// What the entries that are not stored become, in each column.
    pub implicit: Vec<f64>,
}

fn is_supported(step: &Step) -> bool {
    let properties = step.properties();
    properties.is_per_column || properties.keeps_zeros
}

impl StoredMap {
    /// `None` unless each step maps columns by themselves, or scales rows whose zeros are still 0.
    pub fn new(steps: &[Arc<Step>], width: usize) -> Option<Self> {
        let is_sound = |step: &Arc<Step>| is_supported(step) && step.check(width).is_ok();
        if !steps.iter().all(is_sound) {
            return None;
        }
        let (mut ops, mut implicit) = (Vec::new(), vec![0.0; width]);
        for sweep in fuse(steps, width) {
            let (op, before) = (Op::compile(&sweep, width).0, implicit.clone());
            if matches!(op, Op::Normalize(_) | Op::RowNorm(..)) && before.iter().any(|&x| x != 0.0)
            {
                return None;
            }
            op.apply(1, &before, &mut implicit, Default::default(), &mut Work::default());
            ops.push(op);
        }
        all_finite(&implicit).then_some(Self { ops, implicit })
    }

    /// The most leading steps that end with a nonlinear one and whose map `suits`, and that map.
    pub fn leading(
        steps: &[Arc<Step>],
        width: usize,
        suits: impl Fn(usize, &Self) -> bool,
    ) -> Option<(usize, Self)> {
        let most = steps.iter().take_while(|step| is_supported(step)).count();
        let counts = (1..=most).rev().filter(|&count| steps[count - 1].as_affine().is_none());
        counts
            .filter_map(|count| Some((count, Self::new(&steps[..count], width)?)))
            .find(|(count, map)| suits(*count, map))
    }

    pub fn keeps_zeros(&self) -> bool {
        self.implicit.iter().all(|&value| value == 0.0)
    }

    /// Whether results keep their digits when `implicit` is taken off them and added again.
    pub fn can_shift(&self) -> bool {
        self.implicit.iter().all(|value| value.abs() <= 1e4)
    }

    /// Maps the entries of whole rows, of which row `i` has `indptr[i + 1] - indptr[i]`.
    pub fn apply(&self, indptr: &[i64], columns: &[i32], values: &mut [f64]) {
        let mut before = vec![0.0; values.len()];
        for op in self.ops.iter().filter(|_| !columns.is_empty()) {
            before.copy_from_slice(values);
            let rows = indptr.windows(2).filter(|ends| ends[0] < ends[1]);
            let rows =
                rows.map(|ends| (ends[0] - indptr[0]) as usize..(ends[1] - indptr[0]) as usize);
            match op {
                Op::Diagonal(map) => per_column::diagonal(&map.gathered(columns), &before, values),
                Op::Impute(fill) => per_column::impute(&gathered(fill, columns), &before, values),
                Op::Column(op) => op.apply_stored(columns, &before, values),
                Op::Log1p => per_column::log1p(&before, values),
                Op::Expm1 => per_column::expm1(&before, values),
                Op::Normalize(_) => rows.for_each(|row| {
                    row_length::normalize(row.len(), &before[row.clone()], &mut values[row]);
                }),
                Op::RowNorm(norm, _) => rows.for_each(|row| {
                    let (width, before) = (row.len(), &before[row.clone()]);
                    row_length::divide_by_norm(*norm, width, before, &mut values[row]);
                }),
                _ => unreachable!("no other op maps columns by themselves or keeps zeros"),
            }
        }
    }
}
