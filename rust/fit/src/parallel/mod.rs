//! The two ways of sharing work between threads.
//!
//! Callers cut their work by its shape alone, so the number of threads never changes a result.
//! The calling thread works too, and between tasks it looks for an interrupt.

mod pool;
mod watch;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pool::helpers;
pub use pool::{MAX_THREADS, count, set_count};
use watch::poll;
pub use watch::{Watcher, checkpoint, report, watched};

use crate::{Error, Result};

/// Work, in processor cycles, that repays waking another thread.
pub const PARALLEL_CYCLES: f64 = 4e5;
/// Less work than this is not shared while other programs keep the helpers off their cores.
const CROWDED_CYCLES: f64 = 1e7;
const SPIN: Duration = Duration::from_micros(300);
/// A helper that is later than this was not asleep, but kept off its core.
const LONGEST_WAKING: Duration = Duration::from_micros(800);
const LONGEST_CROWDED: Duration = Duration::from_millis(50);

/// Locks state that a panic cannot leave half-changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

thread_local! {
    /// Whether this thread is inside a shared job, so that nested work stays on it.
    static SHARING: Cell<bool> = const { Cell::new(false) };
    static CROWDED_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Runs a closure when it goes out of scope, by return or by panic.
struct OnExit<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnExit<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Runs `task` on every item, with one `State` for each thread. `cycles` estimates the whole job.
///
/// After a failure no more items start, and the error is that of the earliest item.
pub fn for_each<Item, State: Default>(
    items: impl ExactSizeIterator<Item = Item> + Send,
    cycles: f64,
    task: impl Fn(&mut State, Item) -> Result<()> + Sync,
) -> Result<()> {
    let wanted = items.len().min(1 + (cycles / PARALLEL_CYCLES) as usize);
    let is_crowded = || {
        cycles < CROWDED_CYCLES && CROWDED_UNTIL.get().is_some_and(|until| Instant::now() < until)
    };
    let shares = wanted > 1 && !SHARING.get() && count() > 1 && !is_crowded();
    let Some(pool) = shares.then(helpers).flatten() else {
        let mut state = State::default();
        return items
            .into_iter()
            .try_for_each(|item| task(&mut state, item).and_then(|()| poll(None, 2)));
    };
    let queue = Mutex::new(items.enumerate());
    let failure = Mutex::new(None::<(usize, Error)>);
    let work = || {
        SHARING.set(true);
        let _leave = OnExit(|| SHARING.set(false));
        let mut state = State::default();
        while lock(&failure).is_none() {
            let Some((index, item)) = lock(&queue).next() else { break };
            if let Err(error) = task(&mut state, item).and_then(|()| poll(None, 2)) {
                let mut failure = lock(&failure);
                if failure.as_ref().is_none_or(|(earliest, _)| index < *earliest) {
                    *failure = Some((index, error));
                }
            }
        }
    };
    let (helping, finished) = (wanted.min(count()) - 1, AtomicUsize::new(0));
    let started = Instant::now();
    let (waiting, worked) = pool.in_place_scope(|scope| {
        for _ in 0..helping {
            scope.spawn(|_| {
                work();
                finished.fetch_add(1, Relaxed);
            });
        }
        work();
        // Leaving the scope early would sleep, and waking takes longer than many a last task.
        let waiting = Instant::now();
        while finished.load(Relaxed) < helping && waiting.elapsed() < SPIN {
            std::hint::spin_loop();
        }
        (waiting, waiting - started)
    });
    let waited = waiting.elapsed();
    if cycles < CROWDED_CYCLES && waited > LONGEST_WAKING.max(2 * worked) {
        CROWDED_UNTIL.set(Some(Instant::now() + (8 * waited).min(LONGEST_CROWDED)));
    }
    lock(&failure).take().map_or(Ok(()), |(_, error)| Err(error))
}

/// Maps every item to a part and merges the parts in order. At most two a thread are alive.
pub fn reduce<Item, State: Default, Part: Send>(
    items: impl ExactSizeIterator<Item = Item> + Send,
    cycles: f64,
    map: impl Fn(&mut State, Item) -> Result<Part> + Sync,
    merge: impl Fn(&mut Part, Part) + Sync,
) -> Result<Option<Part>> {
    let waiting = Mutex::new(BTreeMap::new());
    let total = Mutex::new(None);
    let merged = AtomicUsize::new(0);
    let abandoned = AtomicBool::new(false);
    for_each(items.enumerate(), cycles, |state, (index, item)| {
        let delivered = Cell::new(false);
        let _release_the_others = OnExit(|| _ = abandoned.fetch_or(!delivered.get(), Relaxed));
        while index >= merged.load(Relaxed) + 2 * count() && !abandoned.load(Relaxed) {
            std::thread::sleep(Duration::from_micros(50));
        }
        let part = map(state, item)?;
        lock(&waiting).insert(index, part);
        // Whoever finds the next part merges it; the count moves on only when that is done.
        let next = || lock(&waiting).remove(&merged.load(Relaxed));
        while let Some(part) = next() {
            match &mut *lock(&total) {
                Some(total) => merge(total, part),
                empty => *empty = Some(part),
            }
            let _in_step_with_arrivals = lock(&waiting);
            merged.fetch_add(1, Relaxed);
        }
        delivered.set(true);
        Ok(())
    })?;
    Ok(lock(&total).take())
}

/// `0..total` in consecutive pieces of `size`.
pub fn pieces(
    total: usize,
    size: usize,
) -> impl ExactSizeIterator<Item = std::ops::Range<usize>> + Send + Clone {
    (0..total).step_by(size.max(1)).map(move |start| start..total.min(start + size.max(1)))
}
