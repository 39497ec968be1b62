"""The Multi-Instance category of the canvas."""

from pathlib import Path

NAME = "Multi-Instance"
DESCRIPTION = "Readable rules from bags of instances."
ICON = "icons/category.svg"
BACKGROUND = "#BFE3D6"

# setup.py makes help/ from docs/. The canvas takes the path for a format string.
_INDEX = Path(__file__).with_name("help") / "widgets" / "index.html"
WIDGET_HELP_PATH = ((str(_INDEX).replace("{", "{{").replace("}", "}}"), None),)
