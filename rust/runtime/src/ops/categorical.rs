//! Ops on levels. A level that is refused becomes infinity, which later ops pass on.

use eigenpipe_simd::{Ahead, Real, arch};
use pulp::Simd;

use super::Work;
use super::dense::Dense;
use crate::lower::Slot;
use crate::step::{Lookup, LookupColumn, Table};
use crate::{Fused, Matrix};

/// Replaces each level by the number of its row.
pub fn encode<T: Real>(lookup: &Lookup, values: &[T], out: &mut [T]) {
    let width = lookup.columns.len();
    for (values, out) in values.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        for ((out, value), column) in out.iter_mut().zip(values).zip(&lookup.columns) {
            let row = column.row_of(value.widen());
            *out = if row < 0.0 { T::infinity() } else { T::of(row) };
        }
    }
}

fn write_indicators<T: Real>(position: T, out: &mut [T]) {
    out.fill(if position.is_finite() { T::zero() } else { T::infinity() });
    if let Some(one) = out.get_mut(position.widen() as usize) {
        *one = T::one();
    }
}

pub fn expand<T: Real>(slots: &[Slot], values: &[T], mut out: &mut [T]) {
    for (&value, slot) in values.iter().zip(slots.iter().cycle()) {
        let own = out.split_off_mut(..slot.width()).expect("a row for each row");
        match slot {
            Slot::Value => own[0] = value,
            Slot::Indicators(_) => write_indicators(value, own),
        }
    }
}

/// A lookup that has dense tables, or the inverse of any.
pub struct Tables {
    lookup: Lookup,
    /// For the inverse, each row's key, and last that of zeros. NaN stands for none or several.
    keys: Vec<Vec<f64>>,
}

impl Tables {
    pub fn new(lookup: &Lookup) -> Self {
        let keys_by_row = |column: &LookupColumn| {
            let height = column.table.height();
            let mut keys = vec![None; height + 1];
            // Unknown values share the row of rare levels, but zeros can only be a dropped level.
            let unknown = column.rows.last().filter(|&&row| row < height as f64);
            let known = column.keys.iter().copied().zip(&column.rows);
            let all = known.chain(unknown.map(|row| (f64::NAN, row)));
            for (key, &row) in all.filter(|(_, row)| **row >= 0.0) {
                if let Some(known) = keys.get_mut(row as usize) {
                    *known = Some(known.map_or(key, |_| f64::NAN));
                }
            }
            keys.into_iter().map(|key| key.unwrap_or(f64::NAN)).collect()
        };
        let keys = lookup.columns.iter().filter(|_| lookup.decodes).map(keys_by_row).collect();
        Self { lookup: lookup.clone(), keys }
    }

    pub fn apply<T: Real>(&self, values: &[T], out: &mut [T]) {
        if self.lookup.decodes { self.decode(values, out) } else { self.look_up(values, out) }
    }

    fn look_up<T: Real>(&self, values: &[T], mut out: &mut [T]) {
        for (value, column) in values.iter().zip(self.lookup.columns.iter().cycle()) {
            let own = out.split_off_mut(..column.table.width()).expect("a row for each row");
            match (column.row_of(value.widen()), &column.table) {
                (..0.0, _) => own.fill(T::infinity()),
                (row, Table::Indicators(_)) => write_indicators(T::of(row), own),
                (row, Table::Dense(table)) if row as usize == table.rows() => own.fill(T::zero()),
                (row, Table::Dense(table)) => {
                    own.iter_mut().zip(table.row(row as usize)).for_each(|(a, &b)| *a = T::of(b));
                }
            }
        }
    }

    fn decode<T: Real>(&self, mut values: &[T], out: &mut [T]) {
        let columns = self.lookup.columns.iter().zip(&self.keys).cycle();
        for (out, (column, keys)) in out.iter_mut().zip(columns) {
            let own = values.split_off(..column.table.width()).expect("a row for each row");
            let distance = |row: usize| match &column.table {
                Table::Indicators(_) => -own[row].widen(),
                Table::Dense(table) => {
                    own.iter().zip(table.row(row)).map(|(a, b)| (a.widen() - b).powi(2)).sum()
                }
            };
            let (&of_zeros, keys) = keys.split_last().expect("zeros have a key");
            let rows = (0..keys.len()).map(|row| (distance(row), keys[row]));
            let (least, key) = rows.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a table has rows");
            let are_zeros = matches!(column.table, Table::Indicators(_)) && least > -1e-4;
            *out = match own.iter().all(|value| value.is_finite()) {
                true => T::of(if are_zeros { of_zeros } else { key }),
                false => T::infinity(),
            };
        }
    }
}

/// An expansion and then a matrix, at one added row of weights for each categorical column.
pub struct Embed<T> {
    /// On compact rows, with weight 0 for the categorical columns.
    values: Dense<T>,
    /// Each categorical column's position, and what each of its rows adds.
    tables: Vec<(usize, Vec<T>)>,
    inputs: usize,
    outputs: usize,
}

impl<T: Real> Embed<T> {
    pub fn new(slots: &[Slot], map: &Fused, matrix: &Matrix) -> Self {
        let (inputs, outputs) = (slots.len(), matrix.columns());
        let (mut center, mut weights) = (vec![0.0; inputs], vec![0.0; inputs * outputs]);
        let (mut tables, mut first) = (Vec::new(), 0);
        for (position, slot) in slots.iter().enumerate() {
            let own = &matrix.values()[first * outputs..][..slot.width() * outputs];
            if *slot == Slot::Value {
                center[position] = map.center[first];
                weights[position * outputs..][..outputs].copy_from_slice(own);
            } else {
                // Centred in `f64`, where the weight of a nearly constant level can cancel.
                let mut zeros = vec![0.0; outputs];
                for (row, center) in own.chunks_exact(outputs).zip(&map.center[first..]) {
                    zeros.iter_mut().zip(row).for_each(|(sum, weight)| *sum -= center * weight);
                }
                let rows = own.iter().zip(zeros.iter().cycle()).map(|(own, zero)| own + zero);
                tables.push((position, rows.chain(zeros.iter().copied()).map(T::of).collect()));
            }
            first += slot.width();
        }
        let weights = Matrix::new(inputs, outputs, weights).expect("of that shape");
        let (scale, offset) = (vec![1.0; inputs], map.offset.clone());
        let map = Fused { center, scale, matrix: Some(weights.clone()), offset };
        Self { values: Dense::new(&map, &weights), tables, inputs, outputs }
    }

    pub fn apply(&self, rows: usize, values: &[T], out: &mut [T], ahead: Ahead, work: &mut Work) {
        self.values.apply(rows, values, out, ahead, work);
        add_rows(self, values, out);
    }
}

#[pulp::with_simd(add_rows = arch())]
#[inline(always)]
fn add_rows_with<'a, S: Simd, T: Real>(
    _simd: S,
    embed: &'a Embed<T>,
    values: &'a [T],
    out: &'a mut [T],
) {
    let (inputs, outputs) = (embed.inputs, embed.outputs);
    for (position, table) in &embed.tables {
        for (values, out) in values.chunks_exact(inputs).zip(out.chunks_exact_mut(outputs)) {
            // A refused level has already made the row NaN, as infinity times 0.
            let start = (values[*position].widen() as u32 as usize).saturating_mul(outputs);
            let row = table.get(start..).unwrap_or_default();
            out.iter_mut().zip(row).for_each(|(out, &weight)| *out += weight);
        }
    }
}
