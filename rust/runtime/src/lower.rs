//! Rewrites sweeps over groups and levels, so that indicators are formed as late as possible.
//!
//! A lookup becomes an encoding, which gives each level's row number, and an expansion of those.
//! Expansions and per-column maps move out of their branches, and there meet the next matrix.

use crate::fuse::{Fused, Sweep, fuse};
use crate::step::{Lookup, Table};
use crate::{Affine, Step};

/// What one column of a compact row expands to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    Value,
    /// The column holds the position of the 1 among this many indicators, or their number for none.
    Indicators(usize),
}

impl Slot {
    pub fn width(self) -> usize {
        match self {
            Self::Value => 1,
            Self::Indicators(width) => width,
        }
    }
}

pub enum Lowered<'a> {
    Sweep(Sweep<'a>),
    Encode(&'a Lookup),
    Expand(Vec<Slot>),
    Branches(Vec<(&'a [usize], Vec<Lowered<'a>>)>),
    /// Replaces NaN that has spread by infinity, which no later step fills.
    Poison,
}

/// The operations for `sweeps`, and whether NaN can have spread between columns by their end.
pub fn lower(sweeps: Vec<Sweep<'_>>) -> (Vec<Lowered<'_>>, bool) {
    let (mut lowered, mut has_spread) = (Vec::new(), false);
    for sweep in sweeps {
        match sweep {
            Sweep::Affine(map) => {
                has_spread |= map.matrix.is_some();
                let map = match pop_diagonal(&mut lowered) {
                    Some(last) => last.then(*map).into(),
                    None => map,
                };
                lowered.push(Lowered::Sweep(Sweep::Affine(map)));
            }
            Sweep::Nonlinear(step) => {
                let properties = step.properties();
                let could_hide = properties.confines_missing || properties.loses_values;
                if could_hide && std::mem::take(&mut has_spread) {
                    lowered.push(Lowered::Poison);
                }
                has_spread |= !(properties.is_per_column || properties.confines_missing);
                lower_step(step, &mut lowered);
            }
        }
    }
    (lowered, has_spread)
}

fn lower_step<'a>(step: &'a Step, lowered: &mut Vec<Lowered<'a>>) {
    let indicators = |lookup: &Lookup| {
        let slots = lookup.columns.iter().map(|column| match column.table {
            Table::Indicators(width) if !lookup.decodes => Some(Slot::Indicators(width)),
            _ => None,
        });
        slots.collect::<Option<Vec<_>>>()
    };
    if let Step::Lookup(lookup) = step
        && let Some(slots) = indicators(lookup)
    {
        return lowered.extend([Lowered::Encode(lookup), Lowered::Expand(slots)]);
    }
    let Step::Branches(step) = step else {
        return lowered.push(Lowered::Sweep(Sweep::Nonlinear(step)));
    };
    let (mut branches, mut slots, mut is_scaled) = (Vec::new(), Vec::new(), false);
    let mut joined = Fused::new(&Affine::default(), 0);
    for branch in &step.branches {
        let width = branch.check().expect("a model's steps are checked");
        let (mut own, has_spread) = lower(fuse(&branch.steps, branch.columns.len()));
        let (expansion, map) = split_tail(&mut own);
        is_scaled |= map.is_some();
        let map = map.unwrap_or_else(|| Fused::new(&Affine::default(), width));
        joined.center.extend(map.center);
        joined.scale.extend(map.scale);
        joined.offset.extend(map.offset);
        slots.extend(expansion.unwrap_or_else(|| vec![Slot::Value; width]));
        own.extend(has_spread.then_some(Lowered::Poison));
        branches.push((&branch.columns[..], own));
    }
    lowered.push(Lowered::Branches(branches));
    lowered.extend(slots.iter().any(|&slot| slot != Slot::Value).then_some(Lowered::Expand(slots)));
    lowered.extend(is_scaled.then_some(Lowered::Sweep(Sweep::Affine(joined.into()))));
}

/// Takes off a final per-column affine map, and an expansion before it.
pub fn split_tail(lowered: &mut Vec<Lowered>) -> (Option<Vec<Slot>>, Option<Fused>) {
    let map = pop_diagonal(lowered);
    match lowered.pop_if(|last| matches!(last, Lowered::Expand(_))) {
        Some(Lowered::Expand(slots)) => (Some(slots), map),
        _ => (None, map),
    }
}

/// Takes off a final per-column affine map.
fn pop_diagonal(lowered: &mut Vec<Lowered>) -> Option<Fused> {
    match lowered.pop()? {
        Lowered::Sweep(Sweep::Affine(last)) if last.matrix.is_none() => Some(*last),
        other => {
            lowered.push(other);
            None
        }
    }
}
