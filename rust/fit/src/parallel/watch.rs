//! Lets the caller follow long work, and stop it.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use super::OnExit;
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Called now and then during long work, on the thread that started it, with the share of the
/// current pass that is done if there is one. `false` stops the work.
pub type Watcher = Box<dyn FnMut(Option<f64>) -> bool>;

thread_local! {
    static WATCHER: RefCell<Option<(Watcher, Instant)>> = const { RefCell::new(None) };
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
pub(super) fn poll(done: Option<f64>, intervals: u32) -> Result<()> {
    // Taken out while it runs, since it may start work of its own.
    let due = WATCHER.with_borrow_mut(|slot| {
        slot.take_if(|(_, polled)| polled.elapsed() >= POLL_INTERVAL * intervals)
    });
    let Some((mut watcher, _)) = due else { return Ok(()) };
    let carry_on = watcher(done);
    WATCHER.set(Some((watcher, Instant::now())));
    if carry_on { Ok(()) } else { Err(Error::Interrupted) }
}
