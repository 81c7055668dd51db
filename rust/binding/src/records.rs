//! Dicts and lists, read with no Python work for each value. Whatever is unusual is declined, and
//! left to the Python package, which also words the errors.

use std::collections::BTreeMap;
use std::sync::Arc;

use eigenpipe_fit::data::{Element, Layout};
use eigenpipe_runtime::{self as runtime, Level};
use numpy::{PyArrayDescrMethods, PyUntypedArray, dtype};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::arrays::reserve;
use crate::levels::Levels;
use crate::model::Model;

type Object<'py> = Bound<'py, PyAny>;
type Answer<'py> = PyResult<Option<Bound<'py, PyUntypedArray>>>;

#[derive(Clone)]
enum Column {
    Numbers,
    Levels(Arc<runtime::Levels>),
    /// No step reads it, so it may hold anything.
    Unused,
}

/// A model, with what it takes to read its input.
#[pyclass(frozen, module = "eigenpipe._core")]
pub struct Reader {
    model: Py<Model>,
    /// The keys of a record.
    labels: Option<Py<PyTuple>>,
    /// Empty if all are numbers.
    columns: Vec<Column>,
    has_levels: bool,
    /// Labels that count from 0 may be mere positions, which one more key has shifted.
    refuses_other_keys: bool,
}

#[pymethods]
impl Reader {
    #[new]
    #[pyo3(signature = (model, labels, levels=None, unused=None, /))]
    fn new(
        model: Bound<Model>,
        labels: Option<Bound<PyTuple>>,
        levels: Option<BTreeMap<usize, Bound<Levels>>>,
        unused: Option<Vec<usize>>,
    ) -> PyResult<Self> {
        let (levels, unused) = (levels.unwrap_or_default(), unused.unwrap_or_default());
        let (width, has_levels) = (model.get().model().n_inputs(), !levels.is_empty());
        let mut columns =
            vec![Column::Numbers; if has_levels || !unused.is_empty() { width } else { 0 }];
        let known = levels.into_iter().map(|(at, own)| (at, Column::Levels(own.get().0.clone())));
        for (at, kind) in known.chain(unused.into_iter().map(|at| (at, Column::Unused))) {
            columns.get_mut(at).into_iter().for_each(|column| *column = kind.clone());
        }
        let labels = labels.filter(|labels| labels.len() == width);
        let refuses_other_keys = labels.as_ref().map_or(Ok(false), |own| own.get_item(0)?.eq(0))?;
        let (model, labels) = (model.unbind(), labels.map(Bound::unbind));
        Ok(Self { model, labels, columns, has_levels, refuses_other_keys })
    }

    /// Maps an array, a record, a list of values, or a list of records or of such lists. Returns
    /// `None` for anything else and for bad values.
    #[pyo3(signature = (x, out, /))]
    fn transform<'py>(&self, x: &Object<'py>, out: &Object<'py>) -> Answer<'py> {
        if x.is_exact_instance_of::<PyUntypedArray>() {
            // Numbers in a categorical column are levels, and not yet their codes.
            return if self.has_levels { Ok(None) } else { self.model.get().transform(x, out) };
        }
        let is_plain = x.is_exact_instance_of::<PyDict>() || length(x).is_some();
        if !(is_plain && sklearn_wants_arrays(x.py()).unwrap_or(false)) {
            return Ok(None);
        }
        let first = length(x).and_then(|_| item(x, 0));
        match first {
            Some(row) if row.is_exact_instance_of::<PyDict>() => {
                self.map_rows(x, out, |row, values| self.read_record(row, values))
            }
            Some(row) if length(&row).is_some() => {
                self.map_rows(x, out, |row, values| self.read_list(row, values))
            }
            _ => {
                let mut values = Vec::with_capacity(self.width());
                let read = if first.is_some() { Self::read_list } else { Self::read_record };
                read(self, x, &mut values).map_or(Ok(None), |()| self.map(&values, 1, out))
            }
        }
    }

    /// Maps a list of rows of objects into `float64`, whatever their types.
    fn transform_rows<'py>(&self, rows: &Object<'py>, out: &Object<'py>) -> Answer<'py> {
        self.map_rows(rows, out, |row, values| self.read_row(row, values))
    }
}

impl Reader {
    fn width(&self) -> usize {
        self.model.get().model().n_inputs()
    }

    #[inline]
    fn push(&self, at: usize, value: &Object, values: &mut Vec<f64>) -> Option<()> {
        values.push(match self.columns.get(at) {
            None | Some(Column::Numbers) => number(value)?,
            Some(Column::Levels(levels)) => code(levels, value)?,
            Some(Column::Unused) => 0.0,
        });
        Some(())
    }

    fn read_record(&self, record: &Object, values: &mut Vec<f64>) -> Option<()> {
        let (record, labels) = (record.cast_exact::<PyDict>().ok()?, self.labels.as_ref()?);
        if self.refuses_other_keys && record.len() != self.width() {
            return None;
        }
        let mut labels = labels.bind(record.py()).iter_borrowed().enumerate();
        labels.try_for_each(|(at, label)| self.push(at, &record.get_item(label).ok()??, values))
    }

    fn read_list(&self, row: &Object, values: &mut Vec<f64>) -> Option<()> {
        // NumPy gives a list of booleans or of its own narrow scalars a dtype that maps to float32.
        let is_double = |value: Object| {
            value.is_instance_of::<PyFloat>() || value.is_exact_instance_of::<PyInt>()
        };
        let mut items = (0..length(row)?).filter_map(|at| item(row, at));
        (self.has_levels || items.any(is_double)).then(|| self.read_row(row, values))?
    }

    fn read_row(&self, row: &Object, values: &mut Vec<f64>) -> Option<()> {
        let count = length(row).filter(|&count| count == self.width())?;
        (0..count).try_for_each(|at| self.push(at, &item(row, at)?, values))
    }

    fn map_rows<'py>(
        &self,
        rows: &Object<'py>,
        out: &Object<'py>,
        read: impl Fn(&Object<'py>, &mut Vec<f64>) -> Option<()>,
    ) -> Answer<'py> {
        let count = length(rows).unwrap_or(0);
        let (size, mut values) = (count.saturating_mul(self.width()), Vec::new());
        if count == 0 || reserve(size).is_err() || values.try_reserve_exact(size).is_err() {
            return Ok(None);
        }
        for at in 0..count {
            if item(rows, at).and_then(|row| read(&row, &mut values)).is_none() {
                return Ok(None);
            }
            if at % 4096 == 4095 {
                rows.py().check_signals()?;
            }
        }
        self.map(&values, 2, out)
    }

    /// Maps packed rows into an array with this many dimensions.
    fn map<'py>(&self, values: &[f64], dimensions: usize, out: &Object<'py>) -> Answer<'py> {
        let (width, step) = (self.width(), size_of::<f64>() as isize);
        let input = Layout {
            start: values.as_ptr().cast(),
            shape: [values.len() / width, width],
            strides: [width as isize * step, step],
            element: Element::F64,
            swapped: false,
        };
        // SAFETY: the layout lies within `values`, which outlives the call.
        unsafe { self.model.get().transform_layout(input, dimensions, out) }
    }
}

/// Of a plain list or tuple. A named tuple is neither.
#[inline]
fn length(sequence: &Object) -> Option<usize> {
    match sequence.cast_exact::<PyList>() {
        Ok(list) => Some(list.len()),
        Err(_) => sequence.cast_exact::<PyTuple>().ok().map(|tuple| tuple.len()),
    }
}

#[inline]
fn item<'py>(sequence: &Object<'py>, at: usize) -> Option<Object<'py>> {
    match sequence.cast_exact::<PyList>() {
        Ok(list) => list.get_item(at).ok(),
        Err(_) => sequence.cast_exact::<PyTuple>().ok()?.get_item(at).ok(),
    }
}

#[inline]
fn number(value: &Object) -> Option<f64> {
    match value.cast_exact::<PyFloat>() {
        Ok(number) => Some(number.value()),
        Err(_) => other_number(value),
    }
}

fn other_number(value: &Object) -> Option<f64> {
    if value.is_none() {
        return Some(f64::NAN);
    } else if value.is_exact_instance_of::<PyInt>() || value.is_exact_instance_of::<PyBool>() {
        return value.extract::<i64>().ok().map(|integer| integer as f64);
    }
    let (py, class) = (value.py(), value.get_type());
    let scalars = [dtype::<f64>, dtype::<f32>, dtype::<i64>, dtype::<i32>, dtype::<bool>];
    scalars.iter().any(|own| own(py).typeobj().is(&class)).then(|| value.extract().ok())?
}

#[inline]
fn code(levels: &runtime::Levels, value: &Object) -> Option<f64> {
    let or_unknown = |code: Option<u32>| Some(code.map_or(runtime::Levels::UNKNOWN, f64::from));
    if let Ok(text) = value.cast::<PyString>() {
        return or_unknown(levels.matching_text(text.to_str().ok()?.as_bytes()));
    }
    match crate::levels::to_level(value).ok()? {
        None => Some(f64::NAN),
        // A frame may have widened it from float32, in which it is a known level.
        Some(level @ Level::Number(_)) => levels.matching(&level).map(f64::from),
        Some(level) => or_unknown(levels.matching(&level)),
    }
}

/// Whether scikit-learn's configuration, if it is imported, leaves results as arrays. Its
/// `get_config` takes as long as a record, so this reads what that would copy. Should that move,
/// the answer is `None`, and the Python package asks in the ordinary way.
fn sklearn_wants_arrays(py: Python) -> Option<bool> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let modules = MODULES.import(py, "sys", "modules").ok()?;
    let Some(module) = modules.get_item(intern!(py, "sklearn._config")).ok()? else {
        return Some(true);
    };
    let local = module.getattr(intern!(py, "_threadlocal")).ok()?;
    let config = local.getattr(intern!(py, "global_config")).ok()?;
    let output = config.get_item(intern!(py, "transform_output")).ok()?;
    Some(output.cast::<PyString>().ok()? == "default")
}
