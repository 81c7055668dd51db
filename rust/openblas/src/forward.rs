//! The plain names of the routines.

use std::ffi::{c_int, c_void};

use once_cell::race::OnceBox;

use crate::gate::Turn;
use crate::library::LIBRARY;

/// Defines `name` as a call to `scipy_name`. Fortran also expects the length of each character
/// argument, after the others; those are listed behind the semicolon.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),+ $(; $($length:literal),+)?) $(-> $result:ty)?;)+) => {$(
        // Exported, it would stand in for the routine of any BLAS that is loaded after us.
        #[cfg(target_os = "linux")]
        std::arch::global_asm!(concat!(".hidden ", stringify!($name)));

        /// # Safety
        /// That of the routine, and [`load`](crate::load) must have succeeded.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),+) $(-> $result)? {
            type Routine = unsafe extern "C" fn($($type),+ $($(, forward!(@length $length))+)?) $(-> $result)?;
            static ROUTINE: OnceBox<Routine> = OnceBox::new();
            let routine = ROUTINE.get_or_init(|| {
                let library = LIBRARY.get().expect("OpenBLAS is loaded before it is called");
                // SAFETY: `Routine` is the routine's signature, and the library is never closed.
                Box::new(*unsafe { library.get(concat!("scipy_", stringify!($name))) }.expect("OpenBLAS has the routine"))
            });
            let _turn = Turn::wait();
            // SAFETY: the caller keeps the routine's own contract.
            unsafe { routine($($argument),+ $($(, $length)+)?) }
        }
    )+};
    (@length $length:literal) => { usize };
}

/// LAPACK takes everything by pointer.
macro_rules! forward_lapack {
    ($($name:ident($($argument:ident)+ $(; $($length:literal)+)?);)+) => {
        forward! { $($name($($argument: *mut c_void),+ $(; $($length),+)?);)+ }
    };
}

forward_lapack! {
    dgelqf_(m n a lda tau work lwork info);
    dgeqrf_(m n a lda tau work lwork info);
    dgesdd_(jobz m n a lda s u ldu vt ldvt work lwork iwork info; 1);
    dorglq_(m n k a lda tau work lwork info);
    dorgqr_(m n k a lda tau work lwork info);
    dpotrf_(uplo n a lda info; 1);
    dsyev_(jobz uplo n a lda w work lwork info; 1 1);
    dtrtrs_(uplo trans diag n nrhs a lda b ldb info; 1 1 1);
}

type Doubles = *mut f64;

forward! {
    cblas_ddot(n: c_int, x: Doubles, incx: c_int, y: Doubles, incy: c_int) -> f64;
    cblas_dgemv(layout: c_int, trans: c_int, m: c_int, n: c_int, alpha: f64, a: Doubles, lda: c_int,
        x: Doubles, incx: c_int, beta: f64, y: Doubles, incy: c_int);
    cblas_dgemm(layout: c_int, transa: c_int, transb: c_int, m: c_int, n: c_int, k: c_int, alpha: f64,
        a: Doubles, lda: c_int, b: Doubles, ldb: c_int, beta: f64, c: Doubles, ldc: c_int);
}
