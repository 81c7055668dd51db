//! Dense linear algebra in `f64`. A set of vectors is always the rows of a matrix.

mod basis;
mod lapack;
mod products;
mod reduction;
mod singular;
mod symmetric;
mod tridiagonal;

pub use basis::{extend_basis, orthonormalize, random_vectors, remove_span};
pub use products::{
    add_outer, mirrored, multiply, multiply_add, own_products, to_array, to_matrix,
};
pub use singular::{Singular, pseudo_inverse};
pub use symmetric::{SINGLE_FROM, Symmetric};

use crate::{Error, Result, memory};

/// Opens LAPACK. Every function of this module needs it, and a [`View`](crate::View) calls it.
///
/// # Errors
/// If the bundled library cannot be opened, or there is no room for it.
pub fn load() -> Result<()> {
    if eigenpipe_openblas::is_loaded() {
        return Ok(());
    }
    memory::require(
        2.0 * memory::BLAS_BUFFER,
        || "Loading LAPACK".into(),
        "Raise the limit on memory.",
    )?;
    eigenpipe_openblas::load().map_err(Error::Solver)?;
    // The first product maps a buffer, which later ones reuse. Take it while there is room.
    let square = ndarray::Array2::<f64>::zeros((128, 128));
    std::hint::black_box(square.dot(&square));
    Ok(())
}
