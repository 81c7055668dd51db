//! The LAPACK routines that ndarray-linalg does not offer. Matrices are column-major slices.

use std::ffi::c_char;

use crate::{Error, Result};

/// LAPACK indexes with 32 bits, so every dimension and every array's length must fit them.
fn index(value: usize) -> Result<i32> {
    let refusal = |_| {
        Error::Memory(format!(
            "An array of {value} numbers is past LAPACK's 32-bit indices. Ask for a count of components."
        ))
    };
    i32::try_from(value).map_err(refusal)
}

/// Refuses a matrix whose decomposition, workspace included, LAPACK cannot index.
pub fn check_size(rows: usize, columns: usize) -> Result<()> {
    let side = rows.min(columns);
    index(rows.saturating_mul(columns).max(side.saturating_mul(4 * side + 8))).map(|_| ())
}

const fn letter(letter: u8) -> c_char {
    letter as c_char
}

fn status(routine: &str, info: i32) -> Result<()> {
    if info == 0 { Ok(()) } else { Err(Error::Solver(format!("{routine} returned {info}"))) }
}

/// All eigenvalues, ascending.
pub fn tridiagonal_values(diagonal: &[f64], off_diagonal: &[f64]) -> Result<Vec<f64>> {
    let (mut values, mut off_diagonal, mut info) = (diagonal.to_vec(), off_diagonal.to_vec(), 0);
    assert_eq!(values.len(), off_diagonal.len());
    // SAFETY: both vectors hold n.
    unsafe {
        lapack_sys::dsterf_(
            &index(values.len())?,
            values.as_mut_ptr(),
            off_diagonal.as_mut_ptr(),
            &mut info,
        )
    };
    status("dsterf", info).map(|()| values)
}

/// All eigenvectors, for ascending eigenvalues, by divide and conquer.
pub fn tridiagonal_vectors(diagonal: &[f64], off_diagonal: &[f64]) -> Result<Vec<f64>> {
    let (mut diagonal, mut off_diagonal) = (diagonal.to_vec(), off_diagonal.to_vec());
    let size = diagonal.len();
    assert_eq!(size, off_diagonal.len());
    let (mut vectors, mut work, mut integers) =
        (vec![0.0; size * size], vec![0.0; 1 + 4 * size + size * size], vec![0; 3 + 5 * size]);
    let (n, lwork, liwork, mut info) =
        (index(size)?, index(work.len())?, index(integers.len())?, 0);
    // SAFETY: the vectors are n × n, and the workspaces are the documented 1 + 4n + n² and 3 + 5n.
    unsafe {
        lapack_sys::dstedc_(
            &letter(b'I'),
            &n,
            diagonal.as_mut_ptr(),
            off_diagonal.as_mut_ptr(),
            vectors.as_mut_ptr(),
            &n,
            work.as_mut_ptr(),
            &lwork,
            integers.as_mut_ptr(),
            &liwork,
            &mut info,
        );
    }
    status("dstedc", info).map(|()| vectors)
}
