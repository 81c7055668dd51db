//! The data as one stage of a pipeline sees them: moments carried through the steps before it.

mod carry;
mod input;
mod table;

pub use input::StageInput;
