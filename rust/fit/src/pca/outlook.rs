//! A look at a few rows, which tells a steep spectrum before a solver is chosen for it.

use ndarray::{Array2, Axis, s};

use crate::Result;
use crate::data::{Reader, Rows};
use crate::linalg::{Eigh, gram};
use crate::precision::Precision;

/// Columns that are looked at.
const COLUMNS: usize = 1024;
/// The values that two blocks of Lanczos iteration reach beyond the wanted ones.
const BEYOND: usize = 24;
/// The drop over those values at which it converges in a few blocks.
const STEEP: f64 = 8.0;
/// The ratio of eigenvalues that `f32` products give in one level.
const SINGLE_SPAN: f64 = 3e3;

/// If the spectrum falls steeply after `count` values: the narrowest products that resolve those.
///
/// The sample is standardized, since later steps may scale the columns, and the iteration locks
/// any that dominate.
pub fn steep_products(rows: &Rows, count: usize) -> Result<Option<Precision>> {
    let (length, width, wanted) = (rows.source.n_rows(), rows.width(), 2 * count + BEYOND + 12);
    let step = width.div_ceil(COLUMNS);
    let (mut sample, mut taken) = (Array2::zeros((wanted, width.div_ceil(step))), 0);
    let mut reader = Reader::default();
    for row in (0..wanted).map(|index| index * length / wanted) {
        let block = rows.read::<f64>(row..row + 1, &mut reader)?;
        if block.rows == 1 {
            let values = block.values.iter().step_by(step);
            sample.row_mut(taken).iter_mut().zip(values).for_each(|(entry, &value)| *entry = value);
            taken += 1;
        }
    }
    if taken <= count + BEYOND + 1 {
        return Ok(None);
    }
    let mut sample = sample.slice_move(s![..taken, ..]);
    sample -= &(sample.sum_axis(Axis(0)) / taken as f64);
    sample /=
        &sample.pow2().sum_axis(Axis(0)).mapv(|squares| squares.max(f64::MIN_POSITIVE).sqrt());
    let products = gram(sample.view())?;
    // The pass over all rows says where a missing value is.
    if !products.sum().is_finite() {
        return Ok(None);
    }
    let values = Eigh::new(products)?.values;
    let (first, last) = (values[0], values[count - 1]);
    let products = if first > SINGLE_SPAN * last { Precision::Double } else { Precision::Single };
    let is_steep =
        last > STEEP * values[count + BEYOND] || last < f64::from(f32::EPSILON).powi(2) * first;
    Ok(is_steep.then_some(products))
}
