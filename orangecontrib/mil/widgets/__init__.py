"""The Multi-Instance category of the canvas."""

import orangecontrib.mil.data.reading  # noqa: F401 - gives File and Save Data our formats

NAME = "Multi-Instance"
DESCRIPTION = "Readable rules from bags of instances."
ICON = "icons/category.svg"
BACKGROUND = "#BFE3D6"
