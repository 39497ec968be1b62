"""The Multi-Instance category of the canvas."""

NAME = "Multi-Instance"
DESCRIPTION = "Readable rules from bags of instances."
ICON = "icons/category.svg"
BACKGROUND = "#BFE3D6"
