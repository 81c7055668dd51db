//! Dense linear algebra in `f64`. A set of vectors is always the rows of a matrix.

mod blas;
pub(crate) mod cost;
mod eigen;
mod eigh;
mod gemm;
mod graded_svd;
pub(crate) mod lanczos;
mod lapack;
mod leading;
mod qr;
mod svd;
mod thin;
mod tridiagonal;

pub use blas::{add_outer, gram, mirrored, multiply, multiply_add, to_array, to_matrix};
pub(crate) use cost::matrix_budget;
pub use eigen::Eigen;
pub(crate) use eigen::fix_sign;
pub use eigh::{Eigh, SINGLE_FROM};
pub(crate) use gemm::{capacity, pack_rows};
pub use graded_svd::graded_svd;
pub(crate) use lanczos::BlockLanczos;
pub(crate) use leading::LeadingEigh;
pub use qr::{GramSchmidt, complement, extend_basis, orthonormalize, random_vectors, remove_span};
pub use svd::{Svd, pseudo_inverse};

use crate::{Error, Result, memory};

/// Opens LAPACK. Every function of this module needs it.
///
/// # Errors
/// If the bundled library cannot be opened, or there is no room for it.
pub fn load() -> Result<()> {
    if eigenpipe_openblas::is_loaded() {
        return Ok(());
    }
    memory::require(2.0 * memory::BLAS_BUFFER, || "Loading LAPACK".into(), memory::RAISE)?;
    eigenpipe_openblas::load(memory::has_room_for_a_thread).map_err(Error::Solver)?;
    // The first product maps a buffer, which later ones reuse. Take it while there is room.
    let square = ndarray::Array2::<f64>::zeros((128, 128));
    std::hint::black_box(square.dot(&square));
    Ok(())
}
