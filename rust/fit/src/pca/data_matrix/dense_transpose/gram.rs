//! The Gram matrix of dense rows, from exact integer products if they are 8-bit.

use std::ops::Range;

use eigenpipe_runtime::Real;
use eigenpipe_simd::{Buffer, lanes};
use ndarray::{Array1, Array2, s};

use super::{DenseTranspose, HEIGHT, Map, rounded};
use crate::moments::{Blocking, Centred, Form};
use crate::pca::data_matrix::scaling::Scaling;
use crate::precision::Precision;
use crate::{Result, parallel};

/// The one scale of all columns, if `A` is a multiple of the centred values.
fn common_scale(scaling: &Scaling) -> Option<f64> {
    let Scaling { live, scale, center, offset, .. } = scaling;
    let common = scale[*live.first()?];
    // An offset beyond the rounding of the centre is a mean that is meant to stay in.
    let is_plain = |&column: &usize| {
        scale[column] == common
            && offset[column].abs() <= f64::from(f32::EPSILON) * (center[column] * common).abs()
    };
    live.iter().all(is_plain).then_some(common)
}

impl DenseTranspose {
    /// The upper triangle of the products of the rows, after each column's `map`.
    fn products<T: Real>(
        &self,
        form: Form,
        map: impl Fn(Range<usize>) -> Map<T> + Sync,
    ) -> Result<Array2<f64>> {
        let fill = |lines: Range<usize>, buffer: &mut Buffer, block: &mut Centred| {
            let (shape, lanes) = ([lines.len(), self.roots.len()], lanes::<T>());
            block.fill_with_panels(shape, form, |panels: &mut [T], capacity| {
                self.each_slab(lines, HEIGHT, &map, buffer, |slab| {
                    for rows in parallel::pieces(slab.rows.len(), lanes) {
                        let first = (slab.rows.start + rows.start) * capacity;
                        slab.transpose_into(rows, &mut panels[first..], lanes);
                    }
                })
            })
        };
        Blocking::new(self.shape(), true, form, 1).products_about_zero(fill)
    }

    /// The upper triangle of `AAᵀ`, from products of floats.
    pub(super) fn rounded_gram(&self) -> Result<Array2<f64>> {
        match self.scaling.products {
            Precision::Single => self.products::<f32>(Form::Single, |columns| self.map(columns)),
            Precision::Double => self.products::<f64>(Form::Double, |columns| self.map(columns)),
        }
    }

    /// The same from products of integers, if the rows are bytes on one scale.
    pub(super) fn exact_gram(&self) -> Result<Option<Array2<f64>>> {
        let Some(shifts) = &self.scaling.byte_shifts else { return Ok(None) };
        let (form, size) =
            (Form::fastest(Precision::Single, true, self.roots.len()), self.roots.len());
        let Some(scale) = common_scale(&self.scaling).filter(|_| form != Form::Single) else {
            return Ok(None);
        };
        let mut upper = self.products::<f32>(form, |columns| {
            let width = columns.len();
            [rounded(&shifts[columns]), vec![1.0; width], vec![0.0; width]]
        })?;
        // Centring the columns takes each row's and each column's mean off the products.
        let mut means = Array1::<f64>::zeros(size);
        for (i, row) in upper.rows().into_iter().enumerate() {
            let later = row.slice(s![i + 1..]);
            means[i] += row[i] + later.sum();
            means.slice_mut(s![i + 1..]).scaled_add(1.0, &later);
        }
        means /= size as f64;
        let (overall, means) = (means.sum() / size as f64, means.as_slice().expect("contiguous"));
        let rows = upper.as_slice_mut().expect("row-major").chunks_mut(size).enumerate();
        parallel::for_each(rows, (size * size) as f64 / 2.0, |(): &mut (), (i, row)| {
            for (entry, mean) in row[i..].iter_mut().zip(&means[i..]) {
                *entry = ((*entry - mean) - (means[i] - overall)) * (scale * scale);
            }
            Ok(())
        })?;
        Ok(Some(upper))
    }
}
