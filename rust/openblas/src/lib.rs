//! Opens eigenpipe's private copy of OpenBLAS and forwards LAPACK calls to it.
//!
//! The library is opened at the first fit, so a process that only transforms never maps it. Its
//! symbols start with `scipy_`; this crate defines the plain names that `lapack-sys` and
//! `cblas-sys` link to. Call [`load`] before any of them.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use libloading::Library;

static FOLDER: OnceLock<PathBuf> = OnceLock::new();
static LIBRARY: OnceLock<Library> = OnceLock::new();

/// Says where the library is installed. By default it is looked for where it was built.
pub fn set_folder(folder: PathBuf) {
    FOLDER.get_or_init(|| folder);
}

pub fn is_loaded() -> bool {
    LIBRARY.get().is_some()
}

/// Opens the library, single-threaded, unless it is open already.
///
/// The first call briefly sets an environment variable, so make it under whatever lock guards the
/// environment; in Python that is the GIL.
///
/// # Errors
/// The loader's message.
pub fn load() -> Result<(), String> {
    const THREADS: &str = "OPENBLAS_NUM_THREADS";
    static OPENING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    if is_loaded() {
        return Ok(());
    }
    let _only_opener = OPENING.lock();
    let path = FOLDER.get_or_init(|| env!("OUT_DIR").into()).join(env!("OPENBLAS_FILE"));
    let before = std::env::var_os(THREADS);
    // SAFETY: OpenBLAS starts its threads while it is being opened, and only this variable stops
    // it; the caller keeps other threads off the environment. The library is our own copy.
    let library = unsafe {
        std::env::set_var(THREADS, "1");
        let library = Library::new(&path);
        match before {
            Some(value) => std::env::set_var(THREADS, value),
            None => std::env::remove_var(THREADS),
        }
        library
    };
    let library = library.map_err(|error| format!("cannot open {}: {error:?}", path.display()))?;
    LIBRARY.get_or_init(|| library);
    Ok(())
}

/// A place among the calls that are inside OpenBLAS, whose table of buffers has a fixed size.
struct Turn;

static INSIDE: AtomicUsize = AtomicUsize::new(0);

impl Turn {
    fn wait() -> Self {
        const MOST: usize = 48;
        while INSIDE
            .fetch_update(Acquire, Relaxed, |inside| (inside < MOST).then_some(inside + 1))
            .is_err()
        {
            std::thread::sleep(Duration::from_micros(100));
        }
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        INSIDE.fetch_sub(1, Release);
    }
}

/// Defines `name` as a call to `scipy_name`. Fortran also expects the length of each character
/// argument, after the others; those are listed behind the semicolon.
macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),+ $(; $($length:literal),+)?) $(-> $result:ty)?;)+) => {$(
        /// # Safety
        /// That of the routine, and [`load`] must have succeeded.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),+) $(-> $result)? {
            type Routine = unsafe extern "C" fn($($type),+ $($(, forward!(@length $length))+)?) $(-> $result)?;
            static ROUTINE: OnceLock<Routine> = OnceLock::new();
            let routine = ROUTINE.get_or_init(|| {
                let library = LIBRARY.get().expect("OpenBLAS is loaded before it is called");
                // SAFETY: `Routine` is the routine's signature, and the library is never closed.
                *unsafe { library.get(concat!("scipy_", stringify!($name))) }.expect("OpenBLAS has the routine")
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
    dgejsv_(joba jobu jobv jobr jobt jobp m n a lda sva u ldu v ldv work lwork iwork info; 1 1 1 1 1 1);
    dgelqf_(m n a lda tau work lwork info);
    dgeqrf_(m n a lda tau work lwork info);
    dgesdd_(jobz m n a lda s u ldu vt ldvt work lwork iwork info; 1);
    dorglq_(m n k a lda tau work lwork info);
    dorgqr_(m n k a lda tau work lwork info);
    dpotrf_(uplo n a lda info; 1);
    dstedc_(compz n d e z ldz work lwork iwork liwork info; 1);
    dsterf_(n d e info);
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
