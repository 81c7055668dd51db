mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use eigenpipe_runtime::{
    Affine, Branch, Branches, Error, Linear, Lookup, LookupColumn, Matrix, Model, Real, Step, Table,
};

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

fn dense(inputs: usize, outputs: usize) -> Step {
    let values = (0..inputs * outputs).map(|i| (i as f64).sin()).collect();
    let linear = Linear { matrix: Matrix::new(inputs, outputs, values).unwrap(), inverse: None };
    Step::Affine(Affine { linear: Some(linear), ..Affine::default() })
}

fn chain(inputs: usize, steps: Vec<Step>, needs_f64: bool) -> Model {
    Model::new(inputs, steps.into_iter().map(Arc::new).collect(), needs_f64).unwrap()
}

/// Takes 0.5 and 1.5, and refuses any other level.
fn lookup(table: Table) -> Step {
    let column = LookupColumn { keys: vec![0.5, 1.5], rows: vec![0.0, 1.0, -1.0, -1.0], table };
    Step::Lookup(Lookup { columns: vec![column], decodes: false })
}

fn branches(inputs: usize, all: Vec<(Vec<usize>, Vec<Step>)>) -> Step {
    let branch = |(columns, steps): (_, Vec<_>)| Branch {
        columns,
        steps: steps.into_iter().map(Arc::new).collect(),
    };
    Step::Branches(Branches { inputs, branches: all.into_iter().map(branch).collect() })
}

/// From 40 columns to 313, through groups inside groups. Column 0 holds levels.
fn groups() -> Step {
    let table = Table::Dense(Matrix::new(2, 3, vec![1.0; 6]).unwrap());
    let inner =
        branches(3, vec![(vec![0], vec![lookup(table)]), (vec![2, 1], vec![dense(2, 300)])]);
    branches(
        40,
        vec![
            (vec![0], vec![lookup(Table::Indicators(2))]),
            ((1..39).collect(), vec![Step::Impute(vec![0.0; 38]), Step::Log1p, dense(38, 7)]),
            (vec![0, 5, 6], vec![inner, Step::Normalize]),
            (vec![7], vec![]),
        ],
    )
}

fn assert_projector_never_allocates<T: Real>(model: &Model) {
    let mut projector = None;
    assert!(allocations(|| projector = Some(model.projector::<T>())) > 0);
    for count in [0, 1, 2, 3, 5, 32, 97, 2000, 1] {
        let rows = vec![T::of(0.5); count * model.n_inputs()];
        let mut out = vec![T::zero(); count * model.n_outputs()];
        let transform = || projector.as_mut().unwrap().transform(&rows, &mut out).unwrap();
        assert_eq!(allocations(transform), 0, "{model:?}, {count} rows");
    }
}

#[test]
fn a_projector_never_allocates() {
    let mut models: Vec<_> =
        common::golden_models().iter().map(|path| Model::load(path).unwrap()).collect();
    for needs_f64 in [false, true] {
        let steps = vec![Step::Log1p, dense(700, 9), dense(9, 300), Step::Normalize];
        models.push(Arc::new(chain(700, steps, needs_f64)));
        models.push(Arc::new(chain(40, vec![groups()], needs_f64)));
        models.push(Arc::new(chain(40, vec![groups(), dense(313, 4)], needs_f64)));
        models.push(Arc::new(chain(30, vec![dense(30, 5)], needs_f64)));
    }
    for model in models {
        assert_projector_never_allocates::<f32>(&model);
        assert_projector_never_allocates::<f64>(&model);
    }
}

#[test]
fn nor_does_it_to_redo_a_row_in_f64_or_to_refuse_one() {
    let affine = Affine { center: Some(vec![0.0]), scale: Some(vec![1e20]), ..Affine::default() };
    let model = chain(1, vec![Step::Affine(affine), Step::Log1p], false);
    let (mut projector, mut out) = (model.projector::<f32>(), [0.0]);
    assert_eq!(allocations(|| projector.transform(&[1e30], &mut out).unwrap()), 0);
    assert!((f64::from(out[0]) - 1e50_f64.ln()).abs() < 1e-4);
    assert_eq!(allocations(|| assert!(projector.transform(&[f32::NAN], &mut out).is_err())), 0);
}

#[test]
fn nor_does_it_to_fill_rows_by_regression() {
    let is_fill = |path: &std::path::PathBuf| path.to_string_lossy().contains("regression_fill");
    let paths: Vec<_> = common::golden_models().into_iter().filter(is_fill).collect();
    assert_eq!(paths.len(), 2);
    for path in paths {
        let (model, nan) = (Model::load(path).unwrap(), f32::NAN);
        let (mut projector, mut out) = (model.projector::<f32>(), [nan; 9]);
        let rows = [nan, 1.0, 2.0, nan, 1.0, nan, nan, nan, nan];
        assert_eq!(allocations(|| projector.transform(&rows, &mut out).unwrap()), 0);
        assert!(out.iter().all(|value| value.is_finite()));
    }
}

#[test]
fn nor_does_it_to_blame_a_column_of_a_table() {
    let model = chain(40, vec![groups(), dense(313, 4)], false);
    let (mut projector, mut out) = (model.projector::<f32>(), [0.0; 4]);
    for (at, value) in [(0, 2.0), (0, f32::NAN), (5, f32::NAN), (7, f32::NAN), (9, f32::INFINITY)] {
        let (mut row, mut result) = ([0.5; 40], Ok(()));
        // Column 1 is filled, and column 39 is dropped.
        (row[1], row[39], row[at]) = (f32::NAN, f32::INFINITY, value);
        assert_eq!(allocations(|| result = projector.transform(&row, &mut out)), 0);
        match result {
            Err(Error::UnknownLevel { column, .. }) => assert_eq!((column, at), (0, 0)),
            Err(Error::NonFinite { column, .. }) => assert!(column == at && at != 0),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_model_stops_allocating_once_its_thread_has_used_it() {
    let model = chain(128, vec![dense(128, 32)], false);
    let (rows, mut out) = (vec![0.5_f32; 32 * 128], vec![0.0; 32 * 32]);
    model.transform(&rows, &mut out).unwrap();
    assert_eq!(allocations(|| model.transform(&rows, &mut out).unwrap()), 0);
}
