//! The number of threads, and the private pool that holds them.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::memory;

pub const MAX_THREADS: usize = 1024;
/// Jobs often follow one another more closely than a sleeping thread can be woken.
const SPIN: Duration = Duration::from_micros(100);

static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Sets the number of threads, from 1 to [`MAX_THREADS`].
pub fn set_count(count: usize) {
    COUNT.store(count.clamp(1, MAX_THREADS), Relaxed);
}

pub fn count() -> usize {
    if COUNT.load(Relaxed) == 0 {
        let from = |name| {
            std::env::var(name).ok()?.split(',').next()?.trim().parse::<NonZero<usize>>().ok()
        };
        let count = from("EIGENPIPE_NUM_THREADS").or_else(|| from("OMP_NUM_THREADS"));
        set_count(count.map_or_else(cores, NonZero::get));
    }
    COUNT.load(Relaxed)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Locks state that a panic cannot leave half-changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Work that any number of threads may join, at any time.
pub(super) trait Job: Send + Sync {
    fn join(&self);
}

pub(super) struct Pool {
    process: u32,
    cores: usize,
    state: Mutex<State>,
    wake: Condvar,
    /// How many jobs have been offered, for spinning workers to watch.
    offered: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// Each job with the number of workers that it still has a use for.
    jobs: VecDeque<(Arc<dyn Job>, usize)>,
    workers: usize,
    sleeping: usize,
}

impl Pool {
    /// This process's pool. A parent's is left alone, since its lock may be held for ever.
    pub fn get() -> &'static Self {
        static POOL: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());
        loop {
            let (found, process) = (POOL.load(Acquire), std::process::id());
            // SAFETY: the pointer is null or to a pool that was leaked below.
            if let Some(pool) = unsafe { found.as_ref() }.filter(|pool| pool.process == process) {
                return pool;
            }
            let (state, wake, offered) = Default::default();
            let fresh = Box::leak(Box::new(Self { process, cores: cores(), state, wake, offered }));
            _ = POOL.compare_exchange(found, fresh, AcqRel, Acquire);
        }
    }

    /// Invites up to `helpers` workers to `job`. Fewer may come, or none.
    pub fn offer(&'static self, job: Arc<dyn Job>, helpers: usize) {
        let mut state = lock(&self.state);
        while state.workers < helpers && memory::has_room_for_a_thread() {
            let builder = std::thread::Builder::new().name(format!("eigenpipe-{}", state.workers));
            let Ok(_) = builder.spawn(|| self.serve()) else { break };
            state.workers += 1;
        }
        state.jobs.push_back((job, helpers));
        self.release(state);
        self.offered.fetch_add(1, Relaxed);
    }

    pub fn withdraw(&self, job: &Arc<dyn Job>) {
        lock(&self.state).jobs.retain(|(offered, _)| !Arc::ptr_eq(offered, job));
    }

    /// Unlocks, and wakes two workers if there is work. They do the same, so 64 take six rounds.
    fn release(&self, state: MutexGuard<State>) {
        let wanted = state.jobs.iter().take(2).map(|(_, seats)| seats).sum::<usize>();
        let woken = wanted.min(state.sleeping).min(2);
        drop(state);
        (0..woken).for_each(|_| self.wake.notify_one());
    }

    /// Spins for a moment until `ready`, unless that would take a core from a thread with work.
    pub fn spin(&self, ready: impl Fn() -> bool) {
        let started = Instant::now();
        while !ready() && count() <= self.cores && started.elapsed() < SPIN {
            std::hint::spin_loop();
        }
    }

    fn serve(&self) {
        let (mut state, mut has_spun) = (lock(&self.state), false);
        loop {
            if state.workers >= count() {
                state.workers -= 1;
                return self.release(state);
            }
            // A job with seats left goes to the back, so that jobs share the workers.
            if let Some((job, seats)) = state.jobs.pop_front() {
                state.jobs.extend((seats > 1).then(|| (job.clone(), seats - 1)));
                self.release(state);
                job.join();
                (state, has_spun) = (lock(&self.state), false);
            } else if !has_spun {
                let seen = self.offered.load(Relaxed);
                drop(state);
                self.spin(|| self.offered.load(Relaxed) != seen);
                (state, has_spun) = (lock(&self.state), self.offered.load(Relaxed) == seen);
            } else {
                state.sleeping += 1;
                state = self.wake.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.sleeping -= 1;
                has_spun = false;
            }
        }
    }
}
