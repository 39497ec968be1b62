"""A figure that needs no pyplot. It has a module of its own, since matplotlib is slow to import."""

import io
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure


class PaperFigure(Figure):
    """Its vector files hold real text, and it shows itself in a notebook."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "ps.fonttype": 42}):
            options.setdefault("dpi", 300)
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png", dpi=self.dpi)
        return content.getvalue()
