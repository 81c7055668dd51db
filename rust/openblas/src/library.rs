//! Opens the library with no threads of its own, and apart from any other OpenBLAS.

use std::ffi::c_int;
use std::path::{Path, PathBuf};

use libloading::Library;
use once_cell::race::OnceBox;

use crate::gate::{self, Turn};

static FOLDER: OnceBox<PathBuf> = OnceBox::new();
pub(crate) static LIBRARY: OnceBox<Library> = OnceBox::new();

/// Says where the library is installed. By default it is looked for where it was built.
pub fn set_folder(folder: PathBuf) {
    _ = FOLDER.set(Box::new(folder));
}

pub fn is_loaded() -> bool {
    LIBRARY.get().is_some()
}

/// Opens the library unless it is open already. Each thread inside it takes a buffer, and the
/// process ends if there is none to be had, so `has_room` is asked before one more goes in.
///
/// # Errors
/// The loader's message.
pub fn load(has_room: fn() -> bool) -> Result<(), String> {
    gate::install(has_room);
    let _turn = Turn::wait();
    let path = FOLDER.get_or_init(|| Box::new(env!("OUT_DIR").into())).join(env!("OPENBLAS_FILE"));
    let opened = LIBRARY.get_or_try_init(|| {
        let library = open(&path)?;
        // SAFETY: that is the routine's signature.
        unsafe { library.get::<extern "C" fn(c_int)>("scipy_openblas_set_num_threads")?(1) };
        Ok::<_, libloading::Error>(Box::new(library))
    });
    opened.map(drop).map_err(|error| format!("cannot open {}: {error:?}", path.display()))
}

/// As it opens, OpenBLAS starts a thread for each core that the opening thread may use. And
/// without deep binding, its calls to itself would go to any copy that was loaded globally.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn open(path: &Path) -> Result<Library, libloading::Error> {
    const SIZE: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: the sets are plain bits of the stated size, and the library is our own copy.
    unsafe {
        let [mut usable, mut one] = [std::mem::zeroed::<libc::cpu_set_t>(); 2];
        let core = libc::sched_getcpu() as usize;
        let is_pinned = core < 8 * SIZE && libc::sched_getaffinity(0, SIZE, &mut usable) == 0 && {
            libc::CPU_SET(core, &mut one);
            libc::sched_setaffinity(0, SIZE, &one) == 0
        };
        let flags = libc::RTLD_LAZY | libc::RTLD_LOCAL | libc::RTLD_DEEPBIND;
        let library = libloading::os::unix::Library::open(Some(path), flags);
        if is_pinned {
            libc::sched_setaffinity(0, SIZE, &usable);
        }
        library.map(Into::into)
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: the library is our own copy.
    unsafe { Library::new(path) }
}
