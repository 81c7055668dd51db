use std::sync::Arc;

use eigenpipe_fit::data::{self, Element, Layout, Strided};
use eigenpipe_fit::parallel::PARALLEL_CYCLES;
use eigenpipe_fit::precision::Precision;
use eigenpipe_fit::transform::Applier;
use eigenpipe_runtime::{self as runtime, Code, Real};
use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{empty, layout, reserve};
use crate::errors::to_python;
use crate::source::Source;
use crate::step::{Step, unwrap_all, wrap_all};
use crate::work::detached;

type Array<'py> = Bound<'py, PyUntypedArray>;

/// Fitted steps, fused and frozen.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Model {
    applier: Applier,
    /// Up to this many rows are mapped without releasing the GIL.
    few_rows: usize,
}

impl From<Arc<runtime::Model>> for Model {
    fn from(model: Arc<runtime::Model>) -> Self {
        Self {
            few_rows: (PARALLEL_CYCLES / model.row_cycles::<f64>()) as usize,
            applier: Applier::new(model),
        }
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(n_inputs: usize, steps: Vec<Bound<Step>>, needs_f64: bool) -> PyResult<Self> {
        let steps = unwrap_all(&steps);
        Ok(Arc::new(runtime::Model::new(n_inputs, steps, needs_f64).map_err(to_python)?).into())
    }

    #[getter]
    fn n_inputs(&self) -> usize {
        self.model().n_inputs()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.model().n_outputs()
    }

    #[getter]
    fn needs_f64(&self) -> bool {
        self.model().needs_f64()
    }

    #[getter]
    fn accepts_nan(&self) -> bool {
        self.model().accepts_nan()
    }

    #[getter]
    fn restored_columns(&self) -> Vec<usize> {
        self.model().restored_columns()
    }

    /// The name of the dtype of the results, if they are codes.
    #[getter]
    fn code_dtype(&self) -> Option<&'static str> {
        self.model().code().map(|code| if code == Code::Int8 { "int8" } else { "uint8" })
    }

    #[getter]
    fn steps(&self) -> Vec<Step> {
        wrap_all(self.model().steps())
    }

    /// The steps as the runtime carries them out, and whether `f32` can.
    fn fused(&self, py: Python) -> PyResult<(Vec<Step>, bool)> {
        let model = self.model();
        reserve(4 * model.size())?;
        let sweeps = py.detach(|| runtime::fuse(model.steps(), model.n_inputs()));
        let suits_f32 = !model.needs_f64() && runtime::suits_f32(&sweeps);
        Ok((sweeps.into_iter().map(|sweep| Step(Arc::new(sweep.into_step()))).collect(), suits_f32))
    }

    fn inverse(&self) -> PyResult<Self> {
        reserve(2 * self.model().size())?;
        Ok(Arc::new(self.model().inverse().map_err(to_python)?).into())
    }

    /// Maps a plain array, or returns `None` for anything else and for bad values, which the
    /// caller can explain better.
    #[pyo3(signature = (x, out, /))]
    pub fn transform<'py>(
        &self,
        x: &Bound<'py, PyAny>,
        out: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Array<'py>>> {
        let Ok(x) = x.cast_exact::<PyUntypedArray>() else { return Ok(None) };
        let Some(input) = layout(x).filter(|input| input.shape[1] == self.n_inputs()) else {
            return Ok(None);
        };
        // SAFETY: the layout is that of `x`, which outlives the call.
        unsafe { self.transform_layout(input, x.ndim(), out) }
    }

    /// Maps any source into a new array.
    fn apply<'py>(&self, py: Python<'py>, source: &Source) -> PyResult<Array<'py>> {
        self.fill(py, &*source.0, &[source.0.n_rows(), self.n_outputs()], None)
    }
}

/// Whether the spans of memory of two arrays meet.
fn overlap(first: &Layout, second: &Layout) -> bool {
    let [first, second] = [first, second].map(|layout| {
        let reach =
            [0, 1].map(|axis| layout.shape[axis].saturating_sub(1) as isize * layout.strides[axis]);
        let start = layout.start.addr() as isize;
        start + reach[0].min(0) + reach[1].min(0)
            ..start + reach[0].max(0) + reach[1].max(0) + layout.element.size() as isize
    });
    first.start < second.end && second.start < first.end
}

impl Model {
    pub fn model(&self) -> &Arc<runtime::Model> {
        &self.applier.model
    }

    /// As `transform`, for rows of the model's width and a result of one or two `dimensions`.
    ///
    /// # Safety
    /// `input` must describe memory that stays valid until this returns.
    #[inline]
    pub unsafe fn transform_layout<'py>(
        &self,
        input: Layout,
        dimensions: usize,
        out: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Array<'py>>> {
        let py = out.py();
        let shape = [input.shape[0], self.n_outputs()];
        let shape = &shape[2 - dimensions..];
        let out = match out.cast_exact::<PyUntypedArray>() {
            Ok(out)
                if out.shape() == shape
                    && layout(out).is_some_and(|output| !overlap(&input, &output)) =>
            {
                Some(out.clone())
            }
            _ if out.is_none() => None,
            _ => return Ok(None),
        };
        // SAFETY: the caller keeps the layout's memory alive for longer than the source.
        let source = unsafe { Strided::new(input, Box::new(())) };
        match self.fill(py, &source, shape, out) {
            Err(error) if error.is_instance_of::<PyValueError>(py) => Ok(None),
            result => result.map(Some),
        }
    }

    #[inline]
    fn fill<'py>(
        &self,
        py: Python<'py>,
        source: &dyn data::Source,
        shape: &[usize],
        out: Option<Array<'py>>,
    ) -> PyResult<Array<'py>> {
        if let Some(code) = self.model().code() {
            return self.fill_codes(py, code, source, shape, out);
        }
        match source.precision() {
            Precision::Single => self.fill_as::<f32>(py, source, shape, out),
            Precision::Double => self.fill_as::<f64>(py, source, shape, out),
        }
    }

    #[inline(never)]
    fn fill_codes<'py>(
        &self,
        py: Python<'py>,
        code: Code,
        source: &dyn data::Source,
        shape: &[usize],
        out: Option<Array<'py>>,
    ) -> PyResult<Array<'py>> {
        let out = match code {
            Code::Int8 => output::<i8>(py, Element::I8, shape, out)?,
            Code::Binary => output::<u8>(py, Element::U8, shape, out)?,
        };
        self.applier.reserve::<f64>(source.n_rows()).map_err(to_python)?;
        // SAFETY: as in `fill_as`, for bytes.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(
                (*out.as_array_ptr()).fields.data.cast::<u8>(),
                out.len(),
            )
        };
        let mut quantize = || match source.precision() {
            Precision::Single => self.applier.quantize::<f32>(source, bytes),
            Precision::Double => self.applier.quantize::<f64>(source, bytes),
        };
        match source.n_rows() <= self.few_rows {
            true => quantize().map_err(to_python)?,
            false => detached(py, quantize)?,
        }
        Ok(out)
    }

    #[inline]
    fn fill_as<'py, T: Real + numpy::Element>(
        &self,
        py: Python<'py>,
        source: &dyn data::Source,
        shape: &[usize],
        out: Option<Array<'py>>,
    ) -> PyResult<Array<'py>> {
        let length = shape.iter().product();
        let out = output::<T>(py, if T::IS_F32 { Element::F32 } else { Element::F64 }, shape, out)?;
        self.applier.reserve::<T>(source.n_rows()).map_err(to_python)?;
        // SAFETY: `out` is new, or was just found to be `length` aligned, contiguous, writable `T`
        // that `transform` found apart from the source. The core writes each before reading it.
        let values = unsafe {
            std::slice::from_raw_parts_mut((*out.as_array_ptr()).fields.data.cast::<T>(), length)
        };
        match (source.n_rows() <= self.few_rows, source.packed_as::<T>()) {
            (true, Some(rows)) => self.model().transform(rows, values).map_err(to_python)?,
            (true, None) => self.applier.apply(source, values).map_err(to_python)?,
            (false, _) => detached(py, || self.applier.apply(source, values))?,
        }
        Ok(out)
    }
}

/// `out` if it can take a result of this shape and element, or a new array if there is none.
#[inline]
fn output<'py, T: numpy::Element>(
    py: Python<'py>,
    element: Element,
    shape: &[usize],
    out: Option<Array<'py>>,
) -> PyResult<Array<'py>> {
    match out {
        Some(out)
            if out.len() == shape.iter().product::<usize>() && is_writable::<T>(&out, element) =>
        {
            Ok(out)
        }
        Some(_) => Err(PyValueError::new_err(
            "out must be writable and row-major, with the result's shape and dtype",
        )),
        None => empty::<T>(py, shape),
    }
}

fn is_writable<T>(out: &Array, element: Element) -> bool {
    // SAFETY: the pointer is to a live array object.
    let flags = unsafe { (*out.as_array_ptr()).fields.flags };
    let is_native = |layout: Layout| {
        layout.element == element && !layout.swapped && layout.start.cast::<T>().is_aligned()
    };
    flags & NPY_ARRAY_WRITEABLE != 0 && out.is_c_contiguous() && layout(out).is_some_and(is_native)
}
