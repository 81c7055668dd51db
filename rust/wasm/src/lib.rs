//! The JavaScript class `Model`. It converts arguments and errors, and nothing else.

mod record;

use eigenpipe_runtime::file::ModelFile;
use eigenpipe_runtime::{Code, Error, Real};
use js_sys::{ArrayBuffer, Float32Array, Float64Array, Int8Array, Uint8Array};
use wasm_bindgen::prelude::*;

type Result<T> = std::result::Result<T, JsError>;

#[wasm_bindgen(typescript_custom_section)]
const OVERLOADS: &str = r#"
export interface Model {
  /** Maps one row, or several end to end, in the precision that they come in. */
  transform(rows: Float32Array): Float32Array;
  transform(rows: Float64Array): Float64Array;
}
"#;

/// A fitted pipeline, read from the file that Python's `save` wrote.
#[wasm_bindgen]
pub struct Model {
    file: ModelFile,
    /// The labels as JavaScript strings, made for the first record.
    keys: std::cell::OnceCell<Vec<JsValue>>,
}

enum Rows {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl Rows {
    fn of(rows: &JsValue) -> Result<Self> {
        let single = rows.dyn_ref::<Float32Array>().map(|rows| Self::Single(rows.to_vec()));
        let double = || rows.dyn_ref::<Float64Array>().map(|rows| Self::Double(rows.to_vec()));
        single
            .or_else(double)
            .ok_or_else(|| JsError::new("rows must be a Float32Array or a Float64Array"))
    }
}

#[wasm_bindgen]
impl Model {
    /// Reads the contents of a model file. A damaged, foreign or newer one throws.
    #[wasm_bindgen(js_name = fromBytes)]
    pub fn from_bytes(
        #[wasm_bindgen(unchecked_param_type = "Uint8Array | ArrayBuffer")] bytes: &JsValue,
    ) -> Result<Model> {
        if !(bytes.is_instance_of::<Uint8Array>() || bytes.is_instance_of::<ArrayBuffer>()) {
            return Err(JsError::new("bytes must be a Uint8Array or an ArrayBuffer"));
        }
        let file = ModelFile::from_bytes(&Uint8Array::new(bytes).to_vec())?;
        Ok(Self { file, keys: Default::default() })
    }

    /// The number of input columns.
    #[wasm_bindgen(getter, js_name = nInputs)]
    pub fn n_inputs(&self) -> usize {
        self.file.model.n_inputs()
    }

    /// The number of output columns.
    #[wasm_bindgen(getter, js_name = nOutputs)]
    pub fn n_outputs(&self) -> usize {
        self.file.model.n_outputs()
    }

    /// The labels of the input columns, if the model was fitted on a table.
    #[wasm_bindgen(getter, js_name = inputNames)]
    pub fn input_names(&self) -> Option<Vec<String>> {
        (0..self.n_inputs()).map(|at| Some(self.file.input_name(at)?.into())).collect()
    }

    /// The names of the output columns, unless they are those of an input without labels.
    #[wasm_bindgen(getter, js_name = outputNames)]
    pub fn output_names(&self) -> Option<Vec<String>> {
        (0..self.n_outputs()).map(|at| Some(self.file.output_name(at)?.into())).collect()
    }

    #[wasm_bindgen(skip_typescript)]
    pub fn transform(&self, rows: &JsValue) -> Result<JsValue> {
        Ok(match Rows::of(rows)? {
            Rows::Single(rows) => Float32Array::from(&self.mapped(&rows)?[..]).into(),
            Rows::Double(rows) => Float64Array::from(&self.mapped(&rows)?[..]).into(),
        })
    }

    /// Maps one record, whose keys are the labels. `null` is a missing value.
    #[wasm_bindgen(js_name = transformRecord)]
    pub fn transform_record(
        &self,
        #[wasm_bindgen(unchecked_param_type = "object")] record: &JsValue,
    ) -> Result<Vec<f64>> {
        let names = || self.input_names().into_iter().flatten().map(JsValue::from).collect();
        self.mapped(&record::read(&self.file, self.keys.get_or_init(names), record)?)
    }

    /// As `transform`, with a byte for each output, for a model that ends with `Quantize`.
    #[wasm_bindgen(unchecked_return_type = "Int8Array | Uint8Array")]
    pub fn quantize(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Float32Array | Float64Array")] rows: &JsValue,
    ) -> Result<JsValue> {
        let bytes = match Rows::of(rows)? {
            Rows::Single(rows) => self.filled(&rows, |out| self.file.model.quantize(&rows, out)),
            Rows::Double(rows) => self.filled(&rows, |out| self.file.model.quantize(&rows, out)),
        };
        let bytes = Uint8Array::from(&bytes?[..]);
        let is_signed = self.file.model.code() == Some(Code::Int8);
        Ok(if is_signed { Int8Array::new(&bytes.buffer()).into() } else { bytes.into() })
    }

    /// The number that stands for a level of a categorical column, in the rows of `transform`.
    #[wasm_bindgen(js_name = levelCode)]
    pub fn level_code(&self, column: usize, level: js_sys::JsString) -> Result<f64> {
        let level = level.as_string().ok_or_else(|| JsError::new("level must be a string"))?;
        Ok(self.file.level_code(column, level)?)
    }
}

impl Model {
    fn mapped<T: Real + Default>(&self, rows: &[T]) -> Result<Vec<T>> {
        self.filled(rows, |out| self.file.model.transform(rows, out))
    }

    /// The outputs that `fill` writes for these rows.
    fn filled<T, Out: Clone + Default>(
        &self,
        rows: &[T],
        fill: impl FnOnce(&mut [Out]) -> eigenpipe_runtime::Result<()>,
    ) -> Result<Vec<Out>> {
        let length = (rows.len() / self.n_inputs()).saturating_mul(self.n_outputs());
        let mut out = Vec::new();
        out.try_reserve_exact(length)
            .map_err(|_| JsError::new("the result does not fit in memory; pass fewer rows"))?;
        out.resize(length, Out::default());
        fill(&mut out).map(|()| out).map_err(|error| self.with_label(&error))
    }

    fn with_label(&self, error: &Error) -> JsError {
        let label = match error {
            Error::NonFinite { column, .. } | Error::UnknownLevel { column, .. } => {
                self.file.input_name(*column)
            }
            _ => None,
        };
        JsError::new(&label.map_or(error.to_string(), |label| format!("{error} (\"{label}\")")))
    }
}
