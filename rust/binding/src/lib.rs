//! The Python module `eigenpipe._core`. It converts arguments and errors, and nothing else.

#[cfg(target_os = "linux")]
mod allocator;
mod arrays;
mod arrow;
mod arrow_text;
mod batches;
mod codes;
mod diagnose;
mod em;
mod errors;
mod file;
mod levels;
mod linalg;
mod methods;
mod model;
mod moments;
mod per_column;
mod records;
mod rows;
mod source;
mod stage_input;
mod step;
mod vectors;
mod work;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<model::Model>()?;
    module.add_class::<levels::Categorical>()?;
    module.add_class::<levels::Levels>()?;
    module.add_class::<records::Reader>()?;
    module.add_class::<rows::Rows>()?;
    module.add_class::<source::Source>()?;
    module.add_class::<step::Step>()?;
    moments::register(module)?;
    module.add_class::<stage_input::StageInput>()?;
    batches::register(module)?;
    per_column::register(module)?;
    codes::register(module)?;
    diagnose::register(module)?;
    methods::register(module)?;
    em::register(module)?;
    errors::register(module)?;
    file::register(module)?;
    vectors::register(module)?;
    work::register(module)?;
    linalg::register(module)
}
