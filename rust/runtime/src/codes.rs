//! The results of a model that ends by quantizing, as bytes.

use std::cell::RefCell;

use eigenpipe_simd::{Buffer, Real, arch};
use pulp::Simd;

use crate::error::ensure;
use crate::{Error, Model, Result};

/// The codes that are held as floats at a time, so that they stay in cache.
const BLOCK_VALUES: usize = 1 << 15;

thread_local! {
    static FLOATS: RefCell<Buffer> = RefCell::default();
}

impl Model {
    /// As [`Model::transform`], for a model that has a [`code`](Model::code), with a byte for each
    /// output. An int8 code is in two's complement.
    ///
    /// # Errors
    /// Those of [`Model::transform`], and [`Error::Invalid`] if the model has no code.
    pub fn quantize<T: Real>(&self, rows: &[T], out: &mut [u8]) -> Result<()> {
        let (inputs, outputs) = (self.n_inputs(), self.n_outputs());
        let count = rows.len() / inputs;
        ensure!(
            count * inputs == rows.len() && count.checked_mul(outputs) == Some(out.len()),
            "{} values and {} bytes are not the same number of rows of {inputs} and of {outputs}",
            rows.len(),
            out.len()
        );
        self.quantize_with(out, |first, floats: &mut [T]| {
            let block = &rows[first * inputs..][..floats.len() / outputs * inputs];
            self.transform(block, floats).map_err(|mut error| {
                if let Error::NonFinite { row, .. }
                | Error::UnknownLevel { row, .. }
                | Error::Overflow { row } = &mut error
                {
                    *row += first;
                }
                error
            })
        })
    }

    /// Fills `out` block by block with what `transform` gives for the rows from some first one on.
    #[doc(hidden)]
    pub fn quantize_with<T: Real, E: From<Error>>(
        &self,
        out: &mut [u8],
        mut transform: impl FnMut(usize, &mut [T]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        if self.code().is_none() {
            return Err(Error::Invalid("the model does not end with Quantize".into()).into());
        }
        let outputs = self.n_outputs();
        let height = BLOCK_VALUES.div_ceil(outputs).next_multiple_of(self.block_rows::<T>());
        FLOATS.with_borrow_mut(|buffer| {
            for (first, out) in (0..).step_by(height).zip(out.chunks_mut(height * outputs)) {
                let floats = buffer.take::<T>(out.len());
                transform(first, floats)?;
                narrow(floats, out);
            }
            Ok(())
        })
    }
}

#[pulp::with_simd(narrow = arch())]
#[inline(always)]
fn narrow_with<'a, S: Simd, T: Real>(_simd: S, floats: &'a [T], out: &'a mut [u8]) {
    // Adding 1.5 · 2²³ leaves a small whole number in the low bits, and unlike a cast it vectorises.
    for (out, float) in out.iter_mut().zip(floats) {
        *out = (float.widen() as f32 + 12_582_912.0).to_bits() as u8;
    }
}
