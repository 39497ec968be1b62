"""Cells from AnnData's .h5ad files, through anndata, which is an extra. Sparse ones stay sparse."""

from pathlib import Path
from typing import cast

import scipy.sparse as sp
from Orange.data import ContinuousVariable, Domain, Table
from Orange.data.util import get_unique_names_duplicates

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.frames import table_of_frame
from orangecontrib.mil.files.opening import ReadState, opened
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.tables import assemble, side_by_side
from orangecontrib.mil.wording import listed

MAIN, RAW = "X", "raw"


def read_h5ad(path: Path, reading: ReadState) -> Table:
    """One matrix has the features, and `obs` the metas. Nothing else is read."""
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError as error:
        raise MILError(
            '.h5ad files need the package anndata. In Orange, choose Options, Add-ons, "Add more", '
            "and enter anndata; or run: python -m pip install anndata"
        ) from error
    with opened(path) as raw, h5py.File(raw) as file:
        places = {MAIN: "X", RAW: "raw/X"} | {n: f"layers/{n}" for n in file.get("layers", ())}
        layers = [name for name, place in places.items() if place in file]
        reading.sheet_names[:] = layers
        if (layer := MAIN if reading.sheet is None else reading.sheet) not in layers:
            raise MILError(f'It has no layer "{layer}". Choose from {listed(layers, 10)}.')
        stored = file[places[cast(str, layer)]]
        n_values = stored["data"].size if isinstance(stored, h5py.Group) else stored.size
        require_memory(20 * n_values, "It", "Save fewer cells or genes.")
        x, obs = read_elem(stored), read_elem(file["obs"])
        genes = read_elem(file["raw/var" if places[cast(str, layer)] == "raw/X" else "var"]).index
    x = (sp.csr_matrix(x) if sp.issparse(x) else x).astype(float, copy=False)
    known = table_of_frame(obs.rename_axis(obs.index.name or "cell id"))
    metas = [*known.domain.metas, *known.domain.attributes]
    names = get_unique_names_duplicates([f"{n} (gene)" if n in known.domain else n for n in genes])
    features = [ContinuousVariable(name, sparse=sp.issparse(x)) for name in names]
    values = side_by_side([*map(known.get_column, metas)], len(known))
    return assemble(Domain(features, metas=metas), x, values, known.ids)
