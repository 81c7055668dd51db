//! Runs a task for each item, on the caller's thread and on whichever workers are free.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::Thread;

use super::PARALLEL_CYCLES;
use super::interrupt::{POLL_INTERVAL, checkpoint_after, inside_job, may_share, poll};
use super::pool::{Job, Pool, count, lock};
use crate::{Error, Result};

/// Runs one item, and one more for as long as its argument grants them.
type Work<'a> = dyn Fn(&mut dyn FnMut() -> bool) + Sync + 'a;

/// One ticket for each item. Only a thread that holds one may touch what the caller has lent.
struct Tickets {
    total: usize,
    taken: AtomicUsize,
    returned: AtomicUsize,
    stop: Arc<AtomicBool>,
    caller: Thread,
    work: *const Work<'static>,
}

// SAFETY: `work` points to a `Sync` closure, which `join` calls only while the caller waits.
unsafe impl Send for Tickets {}
// SAFETY: as above.
unsafe impl Sync for Tickets {}

impl Job for Tickets {
    fn join(&self) {
        let take = || self.taken.fetch_add(1, Relaxed) < self.total;
        if !take() {
            return;
        }
        let mut held = 1;
        // SAFETY: this thread holds a ticket, and `share` returns only when all are back.
        let work = unsafe { &*self.work };
        inside_job(&self.stop, || work(&mut || take().then(|| held += 1).is_some()));
        self.returned.fetch_add(held, Release);
        self.caller.unpark();
    }
}

/// Has `work`, which must not panic, run `total` items between this thread and some `helpers`.
fn share(total: usize, helpers: usize, work: &Work) -> Result<()> {
    let (taken, returned, stop) = Default::default();
    // SAFETY: only the lifetime changes. `Tickets::join` says why the closure outlives its uses.
    let work = unsafe { std::mem::transmute::<*const Work, *const Work<'static>>(work) };
    let tickets =
        Arc::new(Tickets { total, taken, returned, stop, caller: std::thread::current(), work });
    let (pool, job): (_, Arc<dyn Job>) = (Pool::get(), tickets.clone());
    pool.offer(job.clone(), helpers);
    tickets.join();
    // A thread that failed has left tickets behind. From here on nobody gets one.
    let out = tickets.taken.fetch_add(total, Relaxed).min(total);
    pool.withdraw(&job);
    let is_done = || tickets.returned.load(Acquire) == out;
    pool.spin(is_done);
    while !is_done() {
        std::thread::park_timeout(POLL_INTERVAL);
        // Not even a watcher that panics may end the wait.
        let watch = AssertUnwindSafe(|| inside_job(&tickets.stop, || poll(None, 1)));
        tickets.stop.fetch_or(catch_unwind(watch).is_err(), Relaxed);
    }
    if tickets.stop.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}

/// Runs `task` on every item, with one `State` for each thread. `cycles` estimates the whole job.
///
/// After a failure no more items start, and the error is that of the earliest item.
pub fn for_each<Item, State: Default>(
    mut items: impl ExactSizeIterator<Item = Item> + Send,
    cycles: f64,
    task: impl Fn(&mut State, Item) -> Result<()> + Sync,
) -> Result<()> {
    let each = cycles / items.len() as f64;
    let run = |state: &mut State, item| task(state, item).and_then(|()| checkpoint_after(each));
    let wanted = items.len().min(1 + (cycles / PARALLEL_CYCLES) as usize);
    if wanted <= 1 || count() == 1 || !may_share() {
        let mut state = State::default();
        return items.try_for_each(|item| run(&mut state, item));
    }
    let (total, queue) = (items.len(), Mutex::new(Some(items.enumerate())));
    let (failures, panic) = (Mutex::new(Vec::new()), Mutex::new(None));
    let work = |one_more: &mut dyn FnMut() -> bool| {
        let mut state = State::default();
        let next = || lock(&queue).as_mut()?.next();
        while let Some((index, item)) = next() {
            if let Err(error) = run(&mut state, item) {
                lock(&queue).take();
                lock(&failures).push((index, error));
            } else if !one_more() {
                break;
            }
        }
    };
    let outcome = share(total, wanted.min(count()) - 1, &|one_more| {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| work(one_more))) {
            lock(&queue).take();
            *lock(&panic) = Some(payload);
        }
    });
    if let Some(payload) = lock(&panic).take() {
        resume_unwind(payload);
    }
    let earliest = lock(&failures).drain(..).min_by_key(|(index, _)| *index);
    outcome.and(earliest.map_or(Ok(()), |(_, error)| Err(error)))
}
