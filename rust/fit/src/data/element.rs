//! The types that an array's entries can have.

use bytemuck::{Pod, Zeroable};
use eigenpipe_runtime::Real;

use crate::precision::Precision;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn precision(self) -> Precision {
        if self.size() <= 2 || self == Self::F32 { Precision::Single } else { Precision::Double }
    }
}

/// The bits of one entry.
pub(super) trait Stored: Pod {
    fn to<T: Real>(self) -> T;
}

macro_rules! stored_through {
    ($float:ty: $($type:ty),+) => {$(
        impl Stored for $type {
            #[inline(always)]
            fn to<T: Real>(self) -> T {
                T::of(self as $float as f64)
            }
        }
    )+};
}
stored_through!(f32: i8, u8, i16, u16, f32);
stored_through!(f64: i32, u32, i64, u64, f64);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Flag(u8);

impl Stored for Flag {
    #[inline(always)]
    fn to<T: Real>(self) -> T {
        self.0.min(1).to()
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Half(u16);

impl Stored for Half {
    /// Branch-free, so that a loop over it vectorises.
    #[inline(always)]
    fn to<T: Real>(self) -> T {
        let (sign, magnitude) = (u32::from(self.0 & 0x8000) << 16, u32::from(self.0 & 0x7fff));
        let rebias = if magnitude >= 0x7c00 { 255 - 31 } else { 127 - 15 };
        let normal = (magnitude << 13) + (rebias << 23);
        let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
        f32::from_bits(sign | if magnitude < 0x400 { subnormal } else { normal }).to()
    }
}

/// bfloat16: the upper half of an `f32`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct BrainHalf(u16);

impl Stored for BrainHalf {
    #[inline(always)]
    fn to<T: Real>(self) -> T {
        f32::from_bits(u32::from(self.0) << 16).to()
    }
}

/// An entry in the other byte order.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Swapped<E>(E);

impl<E: Stored> Stored for Swapped<E> {
    #[inline(always)]
    fn to<T: Real>(mut self) -> T {
        bytemuck::bytes_of_mut(&mut self.0).reverse();
        self.0.to()
    }
}
