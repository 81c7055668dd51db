//! Anderson acceleration of a fixed-point iteration `x ← g(x)`.

use std::collections::VecDeque;

use eigenpipe_runtime::cholesky::{backward, factorize, forward};
use ndarray::Array1;

/// The number of earlier iterates that are mixed.
const DEPTH: usize = 8;

#[derive(Default)]
pub struct Anderson {
    /// The last `g(x)` and `g(x) − x`.
    last: Option<[Array1<f64>; 2]>,
    /// The changes in both, newest first, scaled so that the second has length 1.
    changes: VecDeque<[Array1<f64>; 2]>,
}

impl Anderson {
    /// What to add to `image` for the mix of the recent images whose residual is least.
    pub fn correction(&mut self, image: &Array1<f64>, residual: Array1<f64>) -> Array1<f64> {
        if let Some([last_image, last_residual]) = self.last.take() {
            let change = &residual - &last_residual;
            let length = change.dot(&change).sqrt();
            if residual.dot(&residual) > 4.0 * last_residual.dot(&last_residual) {
                // The map is not as linear as the mix took it to be.
                self.changes.clear();
            } else if length > 0.0 {
                self.changes.truncate(DEPTH - 1);
                self.changes.push_front([(image - last_image) / length, change / length]);
            }
        }
        let (mut system, mut mix) = (Vec::new(), Vec::new());
        for (at, [_, change]) in self.changes.iter().enumerate() {
            system.extend(self.changes.range(..=at).map(|[_, other]| change.dot(other)));
            mix.push(change.dot(&residual));
        }
        factorize(&mut system, mix.len(), 1e-10);
        forward(&system, &mut mix);
        backward(&system, &mut mix);
        let mut correction = Array1::zeros(image.len());
        for ([change, _], weight) in self.changes.iter().zip(mix) {
            correction.scaled_add(-weight, change);
        }
        self.last = Some([image.clone(), residual]);
        correction
    }
}
