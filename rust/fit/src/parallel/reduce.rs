//! Merges parts in a binary tree whose shape depends on their number alone.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::for_each::for_each;
use super::pool::lock;
use crate::Result;

/// Maps every item to a part, and has `merge` add each later part to the earlier one beside it.
///
/// A part whose sibling is not ready is left for whoever finishes that, so nobody waits. Items
/// start in order, which keeps the parts alive near one for each thread and level.
pub fn reduce<Item, State: Default, Part: Send>(
    items: impl ExactSizeIterator<Item = Item> + Send,
    cycles: f64,
    map: impl Fn(&mut State, Item) -> Result<Part> + Sync,
    merge: impl Fn(&mut Part, Part) + Sync,
) -> Result<Option<Part>> {
    let (total, waiting, root) = (items.len(), Mutex::new(BTreeMap::new()), Mutex::new(None));
    for_each(items.enumerate(), cycles, |state, (index, item)| {
        let mut part = map(state, item)?;
        for level in 0..total.next_power_of_two().ilog2() {
            let node = index >> level;
            if (node ^ 1) << level >= total {
                continue;
            }
            let mut waiting = lock(&waiting);
            let Some(mut sibling) = waiting.remove(&(level, node ^ 1)) else {
                waiting.insert((level, node), part);
                return Ok(());
            };
            drop(waiting);
            if node % 2 == 1 {
                std::mem::swap(&mut part, &mut sibling);
            }
            merge(&mut part, sibling);
        }
        *lock(&root) = Some(part);
        Ok(())
    })?;
    Ok(lock(&root).take())
}
