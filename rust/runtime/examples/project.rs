//! Projects one row: `cargo run -p eigenpipe-runtime --example project -- MODEL 0.5 1.25 ...`

use eigenpipe_runtime::Model;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let model = Model::load(arguments.next().ok_or("usage: project MODEL VALUE...")?)?;
    let row = arguments.map(|value| value.parse()).collect::<Result<Vec<f32>, _>>()?;

    let mut scores = vec![0.0; model.n_outputs()];
    model.transform(&row, &mut scores)?;
    println!("{scores:?}");
    Ok(())
}
