//! What the fuzzer and the seeded tests do with arbitrary bytes. Nothing here may panic.

use eigenpipe_runtime::file::{ModelFile, container};
use eigenpipe_runtime::{Error, Model, Real};
use serde::de::IgnoredAny;

/// Mends the header's length and the checksum, so that a mutation reaches the checks behind them.
fn mended(bytes: &[u8]) -> Option<Vec<u8>> {
    let rest = bytes.get(8..)?;
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let end = values.byte_offset();
    let length = end + rest[end..].iter().take_while(|&&byte| byte == b' ').count();
    let mut mended = [&(length as u64).to_le_bytes(), rest].concat();
    container::seal(&mut mended)?;
    Some(mended)
}

fn project<T: Real>(model: &Model) {
    let rows: Vec<T> = (0..3 * model.n_inputs()).map(|i| T::of(i as f64 % 5.0 - 1.5)).collect();
    let mut out = vec![T::zero(); 3 * model.n_outputs()];
    let emits_missing = model.steps().iter().any(|step| step.properties().emits_missing);
    match model.transform(&rows, &mut out) {
        Ok(()) => assert!(out.iter().all(|own| own.is_finite() || (emits_missing && own.is_nan()))),
        Err(error) => {
            assert!(matches!(error, Error::Overflow { .. } | Error::UnknownLevel { .. }), "{error}")
        }
    }
}

/// Whether the mended bytes were a model. If so, it was run both ways and written again.
pub fn exercise(bytes: &[u8]) -> bool {
    let mended = mended(bytes);
    let Ok(file) = ModelFile::from_bytes(mended.as_deref().unwrap_or(bytes)) else { return false };
    let inverse = file.model.inverse();
    for model in [&*file.model].into_iter().chain(&inverse) {
        project::<f32>(model);
        project::<f64>(model);
    }
    for column in 0..=file.model.n_inputs().min(8) {
        drop((file.input_name(column), file.output_name(column)));
        for text in ["", "Oslo", "2", "true", "1e400"] {
            assert!(file.level_code(column, text).ok().is_none_or(f64::is_finite));
        }
    }
    let written = file.to_bytes().expect("what was read can be written");
    let again = ModelFile::from_bytes(&written).expect("what was written can be read");
    assert_eq!(again.model.steps(), file.model.steps());
    assert_eq!(again.output_names, file.output_names);
    assert_eq!((again.labels, again.attributes), (file.labels, file.attributes));
    true
}
