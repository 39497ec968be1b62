"""Making a bag of each id that the sheet lists and the data lack."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from orangecontrib.mil.bags.building.clean import Cleaned
from orangecontrib.mil.bags.building.column_roles import Group
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.tables import assemble
from orangecontrib.mil.texts import CODE, Texts, natural_order
from orangecontrib.mil.wording import counted

EMPTY_BAGS = "empty-bags"


def with_empty_bags(cleaned: Cleaned, sheet_ids: Texts, owners: Texts) -> Cleaned:
    """Each gets a blank row. `owners` has the bag of each of the sheet's rows, where it has one."""
    rows, names = cleaned.rows, sheet_ids.only(owners.codes < 0).used().values
    table, ids, n = rows.table, rows.bags.ids, len(names)
    if not names:
        return cleaned
    if type(table) is not Table:
        raise MILError("Empty bags cannot be kept among texts. Make the bags without keep_empty.")

    def longer(values: np.ndarray, blank: object) -> np.ndarray:
        return np.concatenate([values, np.full((n, *values.shape[1:]), blank, values.dtype)])

    def of_rows(group: Group | None) -> Group | None:
        if group is None or group.in_sheet:
            return group
        return group._replace(texts=Texts(longer(group.texts.codes, -1), group.texts.values))

    x = table.X
    x = (
        sp.vstack([x, sp.csr_matrix((n, x.shape[1]))], "csr")
        if sp.issparse(x)
        else longer(x, np.nan)
    )
    metas = longer(table.metas.astype(object), np.nan)
    metas[-n:, [var.is_string for var in table.domain.metas]] = ""
    whole = assemble(table.domain, x, metas, longer(table.ids, -1), longer(table.Y, np.nan))
    whole.name = table.name
    codes = np.concatenate([ids.codes, len(ids.values) + np.arange(n)]).astype(CODE)
    ids = Texts(codes, (*ids.values, *names))
    mended = {k: (var, longer(own, np.nan)) for k, (var, own) in rows.repairs.mended.items()}
    message = f"Kept {counted(n, 'bag')} with no rows, from the table of labels."
    return replace(
        cleaned,
        rows=rows._replace(
            table=whole,
            bags=rows.bags._replace(ids=ids.in_order(natural_order(ids.values))),
            repairs=rows.repairs._replace(mended=mended),
        ),
        group=of_rows(cleaned.group),
        batch=of_rows(cleaned.batch),
        notes=(*cleaned.notes, Finding(EMPTY_BAGS, message, names)),
    )
