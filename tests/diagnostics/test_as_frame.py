import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from support import correlated

import eigenpipe as ep
from eigenpipe import diagnostics

FRAME = pd.DataFrame(correlated(columns=4), np.arange(200) * 3, ["a", "b" * 80, 7, 0.5])
TABLES = [
    diagnostics.loadings,
    diagnostics.correlations,
    diagnostics.cos2,
    diagnostics.contributions,
]
ROWS = [diagnostics.hotelling_t2, diagnostics.reconstruction_error, diagnostics.error_contributions]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    ("last", "names"),
    [
        (ep.DropLeading(1), ["PC2", "PC3"]),
        (ep.Promax(), ["RC1", "RC2", "RC3"]),
        (ep.SparsePCA(2), ["sparsepca0", "sparsepca1"]),
    ],
)
def test_tables_have_the_columns_and_the_names_that_describe_uses(table, last, names):
    model = ep.Pipeline([ep.Standardize(), ep.PCA(3), last]).fit(FRAME)
    expected = pd.DataFrame(table(model), FRAME.columns, names)
    pd.testing.assert_frame_equal(table(model, as_frame=True), expected)
    assert [line.split()[0] for line in ep.describe(model).splitlines()[3:-2]] == names


def test_loadings_and_eigenvalues_are_the_models():
    model = ep.Pipeline([ep.PCA(3), ep.DropLeading(1), ep.Varimax()]).fit(FRAME.to_numpy())
    expected = pd.Series(model.explained_variance_, ["PC2", "PC3"], name="eigenvalue")
    pd.testing.assert_series_equal(diagnostics.eigenvalues(model, as_frame=True), expected)
    np.testing.assert_array_equal(diagnostics.loadings(model), model.loadings_)
    assert list(diagnostics.loadings(model, as_frame=True).index) == ["x0", "x1", "x2", "x3"]
    with pytest.raises(ValueError, match="no eigenvalues"):
        diagnostics.eigenvalues(ep.Standardize().fit(FRAME))


@pytest.mark.parametrize("measure", [*ROWS, diagnostics.t2_and_q])
def test_rows_keep_their_index(measure):
    frame = FRAME.set_axis(list("abcd"), axis=1)
    model = ep.PCA(2).fit(frame)
    result = measure(model, frame[list("dcba")], as_frame=True)
    plain = measure(model, frame)
    np.testing.assert_array_equal(
        result, np.transpose(plain) if isinstance(plain, tuple) else plain
    )
    assert result.index.equals(frame.index)
    assert list(pd.DataFrame(result)) in (["t2"], ["q"], ["t2", "q"], list("abcd"))
    assert measure(model, dd.from_pandas(frame, 3), as_frame=True).compute().equals(result)
    assert measure(model, frame.loc[9], as_frame=True).equals(result.loc[[9]])
    assert list(measure(model, frame.to_numpy()[:2], as_frame=True).index) == [0, 1]
