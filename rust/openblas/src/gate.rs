//! Counts the calls that are inside OpenBLAS. Its table of buffers has a fixed size, and a lock
//! that a forked child must not inherit.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use once_cell::race::OnceBox;

/// The table has 128 entries.
const MOST: usize = 120;

static INSIDE: AtomicUsize = AtomicUsize::new(0);
/// The most that have been inside at once, and so the number of buffers that are mapped.
static BUFFERS: AtomicUsize = AtomicUsize::new(1);
static HAS_ROOM: OnceBox<fn() -> bool> = OnceBox::new();

fn pause() {
    std::thread::sleep(Duration::from_micros(100));
}

pub fn install(has_room: fn() -> bool) {
    if HAS_ROOM.set(Box::new(has_room)).is_ok() {
        #[cfg(unix)]
        drain_at_fork();
    }
}

#[cfg(unix)]
fn drain_at_fork() {
    /// What each thread that is about to fork adds to [`INSIDE`], which shuts others out.
    const FORKING: usize = 1 << 12;

    extern "C" fn prepare() {
        INSIDE.fetch_add(FORKING, SeqCst);
        while !INSIDE.load(SeqCst).is_multiple_of(FORKING) {
            pause();
        }
    }
    extern "C" fn parent() {
        INSIDE.fetch_sub(FORKING, SeqCst);
    }
    extern "C" fn child() {
        INSIDE.store(0, SeqCst);
    }
    // SAFETY: the handlers only use an atomic and sleep, and this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(prepare), Some(parent), Some(child)) };
}

/// A place among the calls that are inside.
pub struct Turn;

impl Turn {
    pub fn wait() -> Self {
        let admit = |inside: usize| {
            let has_buffer = inside < BUFFERS.load(Relaxed)
                || (inside < MOST && HAS_ROOM.get().is_some_and(|has_room| has_room()));
            has_buffer.then_some(inside + 1)
        };
        loop {
            match INSIDE.try_update(SeqCst, SeqCst, admit) {
                Ok(before) if before < BUFFERS.load(Relaxed) => return Self,
                Ok(before) => {
                    BUFFERS.fetch_max(before + 1, Relaxed);
                    return Self;
                }
                Err(_) => pause(),
            }
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        INSIDE.fetch_sub(1, SeqCst);
    }
}
