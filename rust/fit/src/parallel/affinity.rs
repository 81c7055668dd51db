//! Many short jobs over the same parts, each of which stays with the thread that has it in cache.

use std::sync::Mutex;

use super::for_each::for_each;
use super::pool::lock;
use crate::Result;

/// Tells apart the threads that are alive.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

/// Which thread last worked on each part.
pub struct Affinity {
    owners: Vec<usize>,
    /// What one job read last, the next reads first.
    is_reversed: bool,
}

impl Affinity {
    pub fn new(parts: usize) -> Self {
        Self { owners: vec![0; parts], is_reversed: false }
    }

    /// As [`for_each`]. A thread takes another's part only when it has none of its own left.
    pub fn for_each<Part: Send>(
        &mut self,
        parts: &mut [Part],
        cycles: f64,
        task: impl Fn(usize, &mut Part) + Sync,
    ) -> Result<()> {
        let mut waiting: Vec<_> = parts.iter_mut().enumerate().zip(&mut self.owners).collect();
        self.is_reversed ^= true;
        if self.is_reversed {
            waiting.reverse();
        }
        let (count, waiting) = (waiting.len(), Mutex::new(waiting));
        for_each(0..count, cycles, |(): &mut (), _| {
            let (thread, mut waiting) = (this_thread(), lock(&waiting));
            let own = waiting.iter().position(|(_, owner)| **owner == thread);
            let last = waiting.len() - 1;
            let ((index, part), owner) = waiting.remove(own.unwrap_or(last));
            drop(waiting);
            *owner = thread;
            task(index, part);
            Ok(())
        })
    }
}
