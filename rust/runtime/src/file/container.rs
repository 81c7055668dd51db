//! A checksummed safetensors file of `f64` tensors and one JSON entry.

use std::collections::{BTreeMap, HashMap};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::limits::{MAX_HEADER_BYTES, check_shape};
use crate::error::ensure;
use crate::{Error, Result};

/// The format that is written. Every earlier one is read too.
const FORMAT: u64 = 2;
const METADATA_KEY: &str = "eigenpipe";
/// What precedes the checksum's digits in the header, where the JSON entry is an escaped string.
const CHECKSUM_MARK: &[u8] = br#"{\"checksum\":\""#;
/// The writer puts the mark within this many bytes of the start.
const MARK_WITHIN: usize = 128;
const BLANK_CHECKSUM: &str = "00000000";

/// An array of any shape, in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// The length of each axis; empty for a single number.
    pub shape: Vec<usize>,
    /// The entries, last axis fastest.
    pub values: Vec<f64>,
}

/// Tensors to write: each one's shape and values, by name.
pub type Borrowed<'a> = BTreeMap<String, (Vec<usize>, &'a [f64])>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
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

/// Fills in the checksum, or returns `None` if the file has no place for one.
pub fn seal(bytes: &mut [u8]) -> Option<()> {
    let (digits, sum) = checksum(bytes)?;
    bytes[digits].copy_from_slice(sum.as_bytes());
    Some(())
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
        check_shape(name, shape).map_err(|error| invalid(&error))?;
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
    seal(&mut bytes).ok_or_else(|| invalid(&"no place for the checksum"))?;
    Ok(bytes)
}

/// The file's format, content and tensors.
pub fn read<Content: DeserializeOwned>(
    kind: &'static str,
    bytes: &[u8],
) -> Result<(u64, Content, BTreeMap<String, Tensor>)> {
    let foreign = |reason: &str| Error::Foreign { expected: kind, reason: reason.into() };
    // A file that still has the checksum's mark near its start was once ours.
    let foreign_unless_marked =
        |foreign_reason, damage: &str| match checksum(&bytes[..bytes.len().min(MARK_WITHIN)]) {
            Some(_) => damaged(damage),
            None => foreign(foreign_reason),
        };
    let Some(claimed) = header_length(bytes).filter(|_| bytes.len() > 8) else {
        return Err(foreign(&format!("it is cut short, or empty ({} bytes)", bytes.len())));
    };
    if claimed > MAX_HEADER_BYTES || bytes[8] != b'{' {
        return Err(foreign_unless_marked(
            "it does not begin as a safetensors file does",
            &format!("it does not begin with a header of at most {MAX_HEADER_BYTES} bytes"),
        ));
    }
    let (length, header) = SafeTensors::read_metadata(bytes).map_err(|error| match error {
        SafeTensorError::InvalidHeaderLength | SafeTensorError::MetadataIncompleteBuffer => {
            damaged("it is truncated, or its length is not what its header says")
        }
        error => damaged(error),
    })?;
    let metadata = header.metadata().as_ref();
    let entry = metadata.and_then(|metadata| metadata.get(METADATA_KEY)).ok_or_else(|| {
        foreign_unless_marked(
            "it is a safetensors file without eigenpipe's metadata",
            "its metadata is not where it should be",
        )
    })?;

    // The version comes first: a later format may change everything else.
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }
    let format = serde_json::from_str::<Version>(entry).map_err(damaged)?.format;
    match format {
        1..=FORMAT => {}
        0 => return Err(damaged("there is no format 0")),
        found => return Err(Error::Newer { found, supported: FORMAT }),
    }
    if checksum(bytes).is_none_or(|(digits, sum)| bytes[digits] != *sum.as_bytes()) {
        return Err(damaged("its checksum does not match"));
    }
    if metadata.is_some_and(|metadata| metadata.len() > 1) {
        return Err(damaged("it has metadata other than eigenpipe's"));
    }
    let found =
        serde_json::from_str::<Envelope<serde::de::IgnoredAny>>(entry).map_err(damaged)?.kind;
    if found != kind {
        return Err(foreign(&format!("it holds a {found:.40}")));
    }
    let content = serde_json::from_str::<Envelope<Content>>(entry).map_err(damaged)?.content;

    let mut tensors = BTreeMap::new();
    for (name, info) in header.tensors() {
        check_shape(&name, &info.shape).map_err(damaged)?;
        let data = &bytes[8 + length..][info.data_offsets.0..info.data_offsets.1];
        let values: Vec<f64> = data.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();
        if info.dtype != Dtype::F64 || !values.iter().all(|value| value.is_finite()) {
            return Err(damaged(format!("tensor {name:?} does not hold finite float64 numbers")));
        }
        tensors.insert(name, Tensor { shape: info.shape.clone(), values });
    }
    Ok((format, content, tensors))
}
