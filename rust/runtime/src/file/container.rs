//! A checksummed safetensors file of `f64` tensors and one JSON entry.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Error, Result};

const FORMAT: u64 = 1;
const METADATA_KEY: &str = "eigenpipe";
const MAX_HEADER_BYTES: usize = 64 << 20;
/// What precedes the checksum's digits in the header, where the JSON entry is an escaped string.
const CHECKSUM_MARK: &[u8] = br#"{\"checksum\":\""#;
const BLANK_CHECKSUM: &str = "00000000";

/// An array of any shape, in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

/// Tensors to write: each one's shape and values, by name.
pub type Borrowed<'a> = BTreeMap<String, (Vec<usize>, &'a [f64])>;

#[derive(Serialize, Deserialize)]
struct Envelope<Content> {
    checksum: String,
    format: u64,
    kind: String,
    content: Content,
}

pub fn damaged(reason: impl ToString) -> Error {
    Error::Damaged(reason.to_string())
}

/// The length that the first eight bytes claim for the header.
fn header_length(bytes: &[u8]) -> Option<usize> {
    usize::try_from(u64::from_le_bytes(*bytes.first_chunk()?)).ok()
}

/// Where the checksum's digits are, and what they should be.
fn checksum(bytes: &[u8]) -> Option<(std::ops::Range<usize>, String)> {
    let start = bytes.windows(CHECKSUM_MARK.len()).position(|window| window == CHECKSUM_MARK)?
        + CHECKSUM_MARK.len();
    let digits = start..start + BLANK_CHECKSUM.len();
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&bytes[..digits.start]);
    hasher.update(BLANK_CHECKSUM.as_bytes());
    hasher.update(bytes.get(digits.end..)?);
    Some((digits, format!("{:08x}", hasher.finalize())))
}

pub fn write(kind: &str, content: &impl Serialize, tensors: &Borrowed) -> Result<Vec<u8>> {
    let invalid =
        |error: &dyn std::fmt::Display| Error::Invalid(format!("cannot write the {kind}: {error}"));
    let envelope =
        Envelope { checksum: BLANK_CHECKSUM.into(), format: FORMAT, kind: kind.into(), content };
    let entry = serde_json::to_string(&envelope).map_err(|error| invalid(&error))?;
    let mut views = Vec::new();
    for (name, (shape, values)) in tensors {
        ensure!(
            values.iter().all(|value| value.is_finite()),
            "cannot write the {kind}: {name} holds NaN or infinity"
        );
        let view = TensorView::new(Dtype::F64, shape.clone(), bytemuck::cast_slice(values));
        views.push((name, view.map_err(|error| invalid(&error))?));
    }
    let metadata = HashMap::from([(METADATA_KEY.to_owned(), entry)]);
    let mut bytes =
        safetensors::serialize(views, Some(metadata)).map_err(|error| invalid(&error))?;
    ensure!(
        header_length(&bytes) <= Some(MAX_HEADER_BYTES),
        "cannot write the {kind}: its header passes {MAX_HEADER_BYTES} bytes"
    );
    let (digits, sum) = checksum(&bytes).ok_or_else(|| invalid(&"no place for the checksum"))?;
    bytes[digits].copy_from_slice(sum.as_bytes());
    Ok(bytes)
}

pub fn read<Content: DeserializeOwned>(
    kind: &'static str,
    bytes: &[u8],
) -> Result<(Content, BTreeMap<String, Tensor>)> {
    let foreign = |reason: &str| Error::Foreign { expected: kind, reason: reason.into() };
    if bytes.get(8) != Some(&b'{') {
        return Err(foreign("it does not begin as a safetensors file does"));
    }
    if header_length(bytes).is_none_or(|length| length > MAX_HEADER_BYTES) {
        return Err(damaged(format!(
            "its header claims more than the limit of {MAX_HEADER_BYTES} bytes"
        )));
    }
    let (length, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let entry = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
    let entry =
        entry.ok_or_else(|| foreign("it is a safetensors file without eigenpipe's metadata"))?;

    // The version comes first: a later format may change everything else.
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }
    match serde_json::from_str::<Version>(entry).map_err(damaged)?.format {
        FORMAT => {}
        0 => return Err(damaged("there is no format 0")),
        found => return Err(Error::Newer { found, supported: FORMAT }),
    }
    if checksum(bytes).is_none_or(|(digits, sum)| bytes[digits] != *sum.as_bytes()) {
        return Err(damaged("its checksum does not match"));
    }
    let found =
        serde_json::from_str::<Envelope<serde::de::IgnoredAny>>(entry).map_err(damaged)?.kind;
    if found != kind {
        return Err(foreign(&format!("it holds a {found}")));
    }
    let content = serde_json::from_str::<Envelope<Content>>(entry).map_err(damaged)?.content;

    let mut tensors = BTreeMap::new();
    for (name, info) in header.tensors() {
        let data = &bytes[8 + length..][info.data_offsets.0..info.data_offsets.1];
        let values: Vec<f64> = data.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        if info.dtype != Dtype::F64 || !values.iter().all(|value| value.is_finite()) {
            return Err(damaged(format!("tensor {name:?} does not hold finite float64 numbers")));
        }
        tensors.insert(name, Tensor { shape: info.shape.clone(), values });
    }
    Ok((content, tensors))
}
