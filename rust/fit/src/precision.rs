//! The two float types that fits compute in.

/// The narrower float type that holds some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON.into(),
            Self::Double => f64::EPSILON,
        }
    }

    pub(crate) fn size(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    /// Multiply-adds a cycle on one core, for estimates of cost.
    pub(crate) fn throughput(self) -> f64 {
        match self {
            Self::Single => 16.0,
            Self::Double => 8.0,
        }
    }
}
