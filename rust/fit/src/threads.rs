//! One private pool, and the two ways of sharing work over it.
//!
//! Callers cut their work by its shape alone, so the number of threads never changes a result.
//! The calling thread works too, and between tasks it looks for an interrupt.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// Work, in processor cycles, that repays waking another thread.
pub const PARALLEL_CYCLES: f64 = 4e5;
pub const MAX_THREADS: usize = 1024;
const SPIN: Duration = Duration::from_micros(300);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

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
        set_count(
            count.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get),
        );
    }
    COUNT.load(Relaxed)
}

/// Locks state that a panic cannot leave half-changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The threads that help the caller, or `None` if they cannot be had.
fn helpers() -> Option<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    // Never wait: a thread that held the lock at a fork does not exist in the child.
    let mut slot = POOL.try_lock().ok()?;
    let process = std::process::id();
    // The parent's pool has no threads here, and dropping it would try to wake them.
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
    if slot.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() != count() - 1) {
        let builder = ThreadPoolBuilder::new().num_threads(count() - 1);
        *slot = Some((
            process,
            Arc::new(builder.thread_name(|index| format!("eigenpipe-{index}")).build().ok()?),
        ));
    }
    slot.as_ref().map(|(_, pool)| pool.clone())
}

/// Called now and then during long work, on the thread that started it, with the share of the
/// current pass that is done if there is one. `false` stops the work.
pub type Watcher = Box<dyn FnMut(Option<f64>) -> bool>;

thread_local! {
    static WATCHER: RefCell<Option<(Watcher, Instant)>> = const { RefCell::new(None) };
    /// Whether this thread is inside a shared job, so that nested work stays on it.
    static SHARING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a closure when it goes out of scope, by return or by panic.
struct OnExit<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnExit<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Runs `work` with `watcher` looking on.
pub fn watched<R>(watcher: Watcher, work: impl FnOnce() -> R) -> R {
    let mut outer = WATCHER.replace(Some((watcher, Instant::now())));
    let _restore = OnExit(move || WATCHER.set(outer.take()));
    work()
}

/// Fails with [`Error::Interrupted`] if this thread's watcher says to stop.
pub fn checkpoint() -> Result<()> {
    poll(None, 1)
}

/// A [`checkpoint`] that also says how much of a pass over the rows is done.
pub fn report(done: f64) -> Result<()> {
    poll(Some(done), 1)
}

/// Calls the watcher if `intervals` have passed. Tasks wait longer, so as not to crowd out reports.
fn poll(done: Option<f64>, intervals: u32) -> Result<()> {
    // Taken out while it runs, since it may start work of its own.
    let due = WATCHER.with_borrow_mut(|slot| {
        slot.take_if(|(_, polled)| polled.elapsed() >= POLL_INTERVAL * intervals)
    });
    let Some((mut watcher, _)) = due else { return Ok(()) };
    let carry_on = watcher(done);
    WATCHER.set(Some((watcher, Instant::now())));
    if carry_on { Ok(()) } else { Err(Error::Interrupted) }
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
    let shares = wanted > 1 && !SHARING.get() && count() > 1;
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
    pool.in_place_scope(|scope| {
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
            std::thread::yield_now();
        }
    });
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
