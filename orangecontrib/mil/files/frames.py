"""Instances from pandas, whose columns get the types that they would have in a file."""

from collections import Counter

import numpy as np
import pandas as pd
from Orange.data import DiscreteVariable, Domain, StringVariable, Table, TimeVariable, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Contents
from orangecontrib.mil.files.joining import join, table_of
from orangecontrib.mil.files.numerals import plain_whole
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.wording import listed


def table_of_frame(frame: pd.DataFrame | pd.Series) -> Table:
    """An index is a column too, unless it only numbers the rows."""
    frame = pd.DataFrame(frame)
    names = [" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in frame]
    if twice := [name for name, n in Counter(names).items() if n > 1]:
        raise MILError(f"Several columns are named {listed(twice)}. Give each its own name.")
    series: dict[str, pd.Series] = {}
    for place, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(place)
        if (name is not None or level.dtype.kind not in "iu") and str(name) not in names:
            series[get_unique_names([*names, *series], str(name or "index"))] = level.to_series()
    series |= {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}
    if not series or not len(frame):
        return Table.from_domain(Domain([]))
    read = {name: _column(name, column) for name, column in series.items()}
    declared = Domain([var for var, _ in read.values() if var is not None])
    columns = {name: values for name, (_, values) in read.items()}
    contents = Contents([*read], len(frame), lambda: columns, declared)
    table = table_of(join({"the frame": contents}, contents.names, None, SILENT, []))
    table.name = "frame"
    return table


def _column(name: str, column: pd.Series) -> tuple[Variable | None, np.ndarray]:
    """Numbers or texts, and a variable if pandas has stated the type."""
    kind = column.dtype.kind
    if kind == "M":
        moments = pd.to_datetime(column, utc=True)
        seconds = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
        return TimeVariable(name, have_date=1, have_time=int((seconds % 86400 > 0).any())), seconds
    if kind == "m":
        return None, column.dt.total_seconds().to_numpy()
    if kind in "iuf":
        numbers = column.to_numpy(float, na_value=np.nan)
        if kind == "f" or not (abs(numbers) >= 2**53).any():  # or long ids would merge
            return None, numbers
        return StringVariable(name), column.astype("string").to_numpy(object, na_value="")
    if isinstance(column.dtype, pd.CategoricalDtype):
        texts = [plain_whole(str(each).strip()) for each in column.cat.categories]
        used = (texts[code] for code in np.unique(column.cat.codes) if code >= 0)
        var = DiscreteVariable(name, [*dict.fromkeys(filter(None, used))])
        return var, np.array([*texts, ""], object)[column.cat.codes]
    return None, column.astype("string").to_numpy(object, na_value="")
