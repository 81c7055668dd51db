//! Lets the caller follow long work, and stop it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::{Error, Result};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Called now and then during long work, on the thread that started it, with the fraction of the
/// current pass that is done if there is one. `false` stops the work.
pub type Watcher = Box<dyn FnMut(Option<f64>) -> bool>;

/// What a thread that is at work answers to.
#[derive(Default)]
struct Context {
    /// The watcher and when it was last called. Workers have none.
    watcher: Option<(Watcher, Instant)>,
    /// The stop flag of the shared job that this thread is inside.
    job: Option<Arc<AtomicBool>>,
}

thread_local! {
    static CONTEXT: RefCell<Context> = RefCell::default();
    /// The cycles of work that have passed without a look at the clock.
    static UNPOLLED: Cell<f64> = const { Cell::new(0.0) };
}

/// Undoes a change of context when it goes out of scope, by return or by panic.
struct Restore<F: FnMut(&mut Context)>(F);

impl<F: FnMut(&mut Context)> Drop for Restore<F> {
    fn drop(&mut self) {
        CONTEXT.with_borrow_mut(&mut self.0);
    }
}

/// Runs `work` with `watcher` looking on, and with the pool at its service.
pub fn watched<R>(watcher: Watcher, work: impl FnOnce() -> R) -> R {
    let mut outer =
        CONTEXT.replace(Context { watcher: Some((watcher, Instant::now())), job: None });
    let _restore = Restore(move |context| std::mem::swap(context, &mut outer));
    work()
}

/// Runs this thread's part of a shared job. Nested work stays on the thread.
pub(super) fn inside_job<R>(stop: &Arc<AtomicBool>, work: impl FnOnce() -> R) -> R {
    CONTEXT.with_borrow_mut(|context| context.job = Some(stop.clone()));
    let _restore = Restore(|context| context.job = None);
    work()
}

pub(super) fn may_share() -> bool {
    CONTEXT.with_borrow(|context| context.watcher.is_some() && context.job.is_none())
}

/// Fails with [`Error::Interrupted`] if the work that this thread is a part of should stop.
pub fn checkpoint() -> Result<()> {
    poll(None, 1)
}

/// A [`checkpoint`] for steps of about `cycles`, which may be so short that the clock would show.
pub fn checkpoint_after(cycles: f64) -> Result<()> {
    let unpolled = UNPOLLED.get() + cycles.max(2e3);
    UNPOLLED.set(if unpolled < 5e4 { unpolled } else { 0.0 });
    if unpolled < 5e4 { Ok(()) } else { poll(None, 2) }
}

/// A [`checkpoint`] that also says how much of a pass over the rows is done.
pub fn report(done: f64) -> Result<()> {
    poll(Some(done), 1)
}

/// Calls the watcher if `intervals` have passed. Tasks wait longer, so as not to crowd out reports.
pub(super) fn poll(done: Option<f64>, intervals: u32) -> Result<()> {
    // The watcher is taken out while it runs, since it may start work of its own.
    let (due, mut stop) = CONTEXT.with_borrow_mut(|Context { watcher, job }| {
        let stop = job.as_ref().is_some_and(|stop| stop.load(Relaxed));
        (watcher.take_if(|(_, at)| !stop && at.elapsed() >= POLL_INTERVAL * intervals), stop)
    });
    if let Some((mut watcher, _)) = due {
        stop = !watcher(done);
        CONTEXT.with_borrow_mut(|context| {
            context.watcher = Some((watcher, Instant::now()));
            context.job.iter().for_each(|flag| flag.store(stop, Relaxed));
        });
    }
    if stop { Err(Error::Interrupted) } else { Ok(()) }
}
