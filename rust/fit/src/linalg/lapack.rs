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

/// Calls `routine(work, lwork, info)` once to ask for the best workspace, and once with it.
fn with_workspace(name: &str, mut routine: impl FnMut(*mut f64, &i32, &mut i32)) -> Result<()> {
    let (mut wanted, mut info) = (0.0, 0);
    routine(&mut wanted, &-1, &mut info);
    status(name, info)?;
    let mut work = vec![0.0; (wanted as usize).max(1)];
    let length = index(work.len())?;
    routine(work.as_mut_ptr(), &length, &mut info);
    status(name, info)
}

/// A symmetric matrix as `Q T Qᵀ`, with `T` tridiagonal.
pub struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// One entry longer than it needs to be.
    pub off_diagonal: Vec<f64>,
    /// The Householder vectors of `Q`, below the subdiagonal.
    pub reflectors: Vec<f64>,
    pub factors: Vec<f64>,
}

impl Tridiagonal {
    /// Reduces the matrix whose lower triangle is in `matrix`.
    pub fn new(mut matrix: Vec<f64>, size: usize) -> Result<Self> {
        assert_eq!(matrix.len(), size * size);
        let n = index(size)?;
        let [mut diagonal, mut off_diagonal, mut factors] = [(); 3].map(|()| vec![0.0; size]);
        // SAFETY: the matrix is n × n, the three vectors hold n, and the workspace is as stated.
        with_workspace("dsytrd", |work, lwork, info| unsafe {
            lapack_sys::dsytrd_(
                &letter(b'L'),
                &n,
                matrix.as_mut_ptr(),
                &n,
                diagonal.as_mut_ptr(),
                off_diagonal.as_mut_ptr(),
                factors.as_mut_ptr(),
                work,
                lwork,
                info,
            );
        })?;
        Ok(Self { diagonal, off_diagonal, reflectors: matrix, factors })
    }

    /// All eigenvalues, ascending.
    pub fn values(&self) -> Result<Vec<f64>> {
        let (mut values, mut off_diagonal, mut info) =
            (self.diagonal.clone(), self.off_diagonal.clone(), 0);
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

    /// The eigenvectors of `T` for some ascending eigenvalues, by inverse iteration.
    pub fn vectors_for(&self, values: &[f64]) -> Result<Vec<f64>> {
        let (size, count) = (self.diagonal.len(), values.len());
        assert!(count <= size);
        let (n, m, mut info) = (index(size)?, index(count)?, 0);
        let (blocks, splits) = (vec![1; size], vec![n; size]);
        let (mut vectors, mut work) = (vec![0.0; size * count], vec![0.0; 5 * size]);
        let (mut pivots, mut failed) = (vec![0; size], vec![0; count]);
        // SAFETY: `T` is declared one block of n; the vectors are n × m; the workspaces are the
        // documented 5n, n and m.
        unsafe {
            lapack_sys::dstein_(
                &n,
                self.diagonal.as_ptr(),
                self.off_diagonal.as_ptr(),
                &m,
                values.as_ptr(),
                blocks.as_ptr(),
                splits.as_ptr(),
                vectors.as_mut_ptr(),
                &n,
                work.as_mut_ptr(),
                pivots.as_mut_ptr(),
                failed.as_mut_ptr(),
                &mut info,
            );
        }
        status("dstein", info).map(|()| vectors)
    }

    /// All eigenvectors of `T`, for ascending eigenvalues, by divide and conquer.
    pub fn all_vectors(&self) -> Result<Vec<f64>> {
        let size = self.diagonal.len();
        let (mut diagonal, mut off_diagonal) = (self.diagonal.clone(), self.off_diagonal.clone());
        let (mut vectors, mut integers) = (vec![0.0; size * size], vec![0; 3 + 5 * size]);
        let (n, liwork) = (index(size)?, index(integers.len())?);
        // SAFETY: the vectors are n × n, and the integer workspace is the documented 3 + 5n.
        with_workspace("dstedc", |work, lwork, info| unsafe {
            lapack_sys::dstedc_(
                &letter(b'I'),
                &n,
                diagonal.as_mut_ptr(),
                off_diagonal.as_mut_ptr(),
                vectors.as_mut_ptr(),
                &n,
                work,
                lwork,
                integers.as_mut_ptr(),
                &liwork,
                info,
            );
        })?;
        Ok(vectors)
    }
}

/// The thin SVD of a matrix with `rows ≥ columns`, by preconditioned Jacobi rotations, which keep
/// the relative accuracy of small singular values whatever the scales of its rows and columns.
///
/// Returns the left vectors, the values in descending order, and the right vectors.
pub fn jacobi_svd(mut matrix: Vec<f64>, rows: usize, columns: usize) -> Result<[Vec<f64>; 3]> {
    assert!(rows >= columns && matrix.len() == rows * columns);
    let (m, n, mut info) = (index(rows)?, index(columns)?, 0);
    let [mut left, mut values, mut right] =
        [rows * columns, columns, columns * columns].map(|length| vec![0.0; length]);
    let mut work = vec![0.0; 2 * rows + 2 * columns * columns + 72 * (columns + rows) + 4224];
    let mut integers = vec![0; rows + 3 * columns + 3];
    let [joba, jobu, jobv, jobr, jobt, jobp] = (*b"FUVNNN").map(letter);
    // SAFETY: the outputs are m × n, n and n × n, and the workspaces exceed the documented
    // max(2m + n, 6n + 2n²) and m + 3n.
    unsafe {
        lapack_sys::dgejsv_(
            &joba,
            &jobu,
            &jobv,
            &jobr,
            &jobt,
            &jobp,
            &m,
            &n,
            matrix.as_mut_ptr(),
            &m,
            values.as_mut_ptr(),
            left.as_mut_ptr(),
            &m,
            right.as_mut_ptr(),
            &n,
            work.as_mut_ptr(),
            &index(work.len())?,
            integers.as_mut_ptr(),
            &mut info,
        );
    }
    status("dgejsv", info)?;
    values.iter_mut().for_each(|value| *value *= work[0] / work[1]);
    Ok([left, values, right])
}
