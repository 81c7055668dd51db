mod common;
#[path = "common/exercise.rs"]
mod exercise;

use common::golden_models;
use eigenpipe_runtime::file::ModelFile;
use eigenpipe_runtime::{Error, Model, Real};
use serde::Deserialize;

#[derive(Deserialize)]
struct Expected {
    input: Vec<Vec<Option<f64>>>,
    output: Vec<Vec<f64>>,
    restored: Option<Vec<Vec<f64>>>,
}

fn assert_maps<T: Real>(model: &Model, rows: &[f64], expected: &[f64], tolerance: f64) {
    let rows: Vec<T> = rows.iter().copied().map(T::of).collect();
    let mut out = vec![T::zero(); expected.len()];
    model.transform(&rows, &mut out).unwrap();
    for (found, expected) in out.into_iter().map(T::widen).zip(expected) {
        assert!((found - expected).abs() <= tolerance * expected.abs().max(1.0), "{found}");
    }
}

#[test]
fn golden_files_give_their_outputs() {
    for path in golden_models() {
        let expected = std::fs::read(path.with_extension("json")).unwrap();
        let Expected { input, output, restored } = serde_json::from_slice(&expected).unwrap();
        let input: Vec<_> = input.concat().iter().map(|value| value.unwrap_or(f64::NAN)).collect();
        let (model, output) = (Model::load(&path).unwrap(), output.concat());
        assert_maps::<f64>(&model, &input, &output, 1e-13);
        assert_maps::<f32>(&model, &input, &output, 1e-5);
        match restored {
            Some(rows) => {
                assert_maps::<f64>(&model.inverse().unwrap(), &output, &rows.concat(), 1e-13)
            }
            None => assert!(model.inverse().is_err()),
        }
    }
}

#[test]
fn a_file_names_its_columns_and_codes_its_levels() {
    let load = |name| ModelFile::load(golden_models()[0].with_file_name(name)).unwrap();
    let (file, old) = (load("tables/recipe.safetensors"), load("affine.safetensors"));
    assert_eq!(
        (file.input_name(0).unwrap(), file.output_name(1).unwrap()),
        ("city".into(), "pca1".into())
    );
    assert_eq!(
        (old.input_name(1).unwrap(), old.output_name(0).unwrap()),
        ("7".into(), "pca0".into())
    );
    assert_eq!((old.input_name(3), old.output_name(2)), (None, None));
    assert_eq!(file.level_code(0, "Rome").unwrap(), 2.0);
    let Err(Error::RefusedLevel { nearest, .. }) = file.level_code(0, "oslo ") else { panic!() };
    assert_eq!(nearest.unwrap(), "Oslo");
    assert!(matches!(old.level_code(0, "1"), Err(Error::Invalid(_))));
}

#[test]
fn every_truncation_and_every_flipped_bit_is_refused() {
    let assert_refused = |bytes: &[u8]| {
        let result = ModelFile::from_bytes(bytes);
        assert!(matches!(
            result,
            Err(Error::Damaged(_) | Error::Foreign { .. } | Error::Newer { .. })
        ));
    };
    for path in golden_models() {
        let mut bytes = std::fs::read(path).unwrap();
        for position in 0..bytes.len() {
            assert_refused(&bytes[..position]);
            for bit in 0..8 {
                bytes[position] ^= 1 << bit;
                assert_refused(&bytes);
                bytes[position] ^= 1 << bit;
            }
        }
    }
}

#[test]
fn mutated_files_with_a_right_checksum_never_panic() {
    const WORDS: [&str; 12] = [
        "0",
        "1",
        "2",
        "-1",
        "1e308",
        "4294967296",
        "18446744073709551615",
        "null",
        "[]",
        ",",
        "affine",
        "log1p",
    ];
    const NUMBERS: [f64; 6] = [0.0, f64::MAX, -1e200, 5e-324, 1e-30, f64::NAN];
    let mut rng = fastrand::Rng::with_seed(5);
    let mut accepted = 0;
    let table = golden_models()[0].with_file_name("tables/recipe.safetensors");
    for path in golden_models().into_iter().chain([table]) {
        let original = std::fs::read(path).unwrap();
        for _ in 0..2000 {
            let mut bytes = original.clone();
            for _ in 0..rng.usize(1..3) {
                let digits = (8..bytes.len()).filter(|&at| bytes[at].is_ascii_digit());
                let digit = rng.choice(digits.collect::<Vec<_>>()).unwrap();
                let (at, number) = (rng.usize(..bytes.len()), bytes.len() - 8 * rng.usize(1..30));
                match rng.u8(..4) {
                    0 => bytes[at] = rng.u8(..),
                    1 => drop(bytes.drain(at..bytes.len().min(at + rng.usize(..20)))),
                    2 => drop(bytes.splice(digit..=digit, rng.choice(WORDS).unwrap().bytes())),
                    _ => bytes[number..][..8]
                        .copy_from_slice(&rng.choice(NUMBERS).unwrap().to_le_bytes()),
                }
            }
            accepted += usize::from(exercise::exercise(&bytes));
        }
    }
    assert!(accepted > 1000, "only {accepted} mutations got past the reader");
}
