import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from anndata import AnnData

from orangecontrib.mil import MILError, MOG3PMILearner, make_bags, read_instances

pytestmark = pytest.mark.filterwarnings("ignore")


def cells(x, **more):
    donor = np.arange(x.shape[0]) % 20
    obs = pd.DataFrame({"donor": [f"d{i}" for i in donor], "ill": donor % 2 == 1})
    genes = pd.DataFrame(index=[f"g{i}" for i in range(x.shape[1])])
    return AnnData(x, obs.rename(index=str), genes, **more)


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix, sp.csc_matrix])
def test_a_layer_is_read_with_obs_as_columns(tmp_path, form):
    x = np.arange(120, dtype="f4").reshape(40, 3) % 7
    cells(form(x), layers={"twice": form(2 * x)}).write_h5ad(path := tmp_path / "cells.h5ad")
    for layer, times in ((None, 1), ("twice", 2)):
        rows = read_instances(path, layer=layer)
        assert sp.issparse(rows.X) == (form is not np.array)
        assert (sp.csr_matrix(rows.X).toarray() == times * x).all()
    assert len(bags := make_bags(rows, by="donor", label="ill")) == 20 and bags.Y.sum() == 10
    with pytest.raises(MILError, match=r'no layer "counts". Choose from "X" and "twice"'):
        read_instances(path, layer="counts")


def test_a_file_that_is_none_is_refused(tmp_path):
    (tmp_path / "cells.h5ad").write_text("donor,a\n1,2")
    with pytest.raises(MILError, match=r"cells.h5ad"):
        read_instances(tmp_path / "cells.h5ad")


def test_many_sparse_genes_are_never_made_dense(tmp_path):
    random, shape = np.random.default_rng(0), (40_000, 3000)
    planted = np.arange(1, shape[0], 2)[::7]
    places = [
        np.append(random.integers(n, size=50_000), own)
        for n, own in zip(shape, (planted, 0 * planted + 5), strict=True)
    ]
    values = np.append(np.ones(50_000), np.full(len(planted), 9))
    cells(sp.csr_matrix((values, places), shape)).write_h5ad(tmp_path / "cells.h5ad")
    tracemalloc.start()
    try:
        bags = make_bags(read_instances(tmp_path / "cells.h5ad"), by="donor", label="ill")
        assert MOG3PMILearner()(bags).rule.features == ("g5",)
        assert tracemalloc.get_traced_memory()[1] < 8 * shape[0] * shape[1] / 4
    finally:
        tracemalloc.stop()
