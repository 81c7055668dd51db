//! A JavaScript object as one row of a model's input.

use eigenpipe_runtime::file::ModelFile;
use js_sys::{BigInt, Reflect};
use wasm_bindgen::prelude::*;

use crate::Result;

/// `keys` are the labels of the columns.
pub fn read(file: &ModelFile, keys: &[JsValue], record: &JsValue) -> Result<Vec<f64>> {
    if keys.is_empty() {
        return Err(JsError::new("the model was fitted without labels; use transform"));
    }
    if !record.is_object() {
        return Err(JsError::new("a record must be an object"));
    }
    let entry = |(column, key)| match file.model.reads(column) {
        true => number(file, column, &Reflect::get(record, key).unwrap_or(JsValue::UNDEFINED)),
        false => Ok(0.0),
    };
    keys.iter().enumerate().map(entry).collect()
}

fn number(file: &ModelFile, column: usize, value: &JsValue) -> Result<f64> {
    let refusal = |cause: &str| {
        JsError::new(&format!("column \"{}\" {cause}", file.input_name(column).unwrap_or_default()))
    };
    let is_categorical = file.is_categorical(column);
    if let Some(number) = value.as_f64().or_else(|| value.as_bool().map(f64::from)) {
        let is_level = is_categorical && !number.is_nan();
        return Ok(if is_level { file.number_code(column, number)? } else { number });
    }
    if value.is_null() {
        return Ok(f64::NAN);
    }
    if let Some(integer) = value.dyn_ref::<BigInt>() {
        let digits = String::from(integer.to_string(10).map_err(|_| refusal("is unreadable"))?);
        return Ok(if is_categorical {
            file.level_code(column, digits)?
        } else {
            digits.parse()?
        });
    }
    match value.as_string() {
        Some(text) if is_categorical => Ok(file.level_code(column, text)?),
        Some(_) => Err(refusal("is numeric, but holds text")),
        None if value.is_undefined() => Err(refusal("is absent; write null for a missing value")),
        None => Err(refusal("must hold a number, a boolean, a string or null")),
    }
}
