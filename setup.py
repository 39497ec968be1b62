"""Package definition. Tool settings are in pyproject.toml."""

from pathlib import Path

from setuptools import find_namespace_packages, setup

ICONS = "orangecontrib.mil.widgets.icons"

setup(
    name="Orange3-MIL",
    version="0.1.0",
    description="Short, readable rules from multiple-instance data, for Orange",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="GPL-3.0-or-later",
    keywords=["orange3 add-on", "multiple-instance learning", "rule learning"],
    python_requires=">=3.11",
    packages=[*find_namespace_packages(include=["orangecontrib.*"]), ICONS],
    package_dir={ICONS: "icons"},
    package_data={"": ["*.svg", "*.ows", "*.csv", "*.md"]},
    install_requires=[
        "Orange3>=3.39",
        "joblib>=1.4",
        "lark>=1.1",
        "numba>=0.61",
        "numpy",
        "pandas",
        "psutil",
        "scikit-learn",
        "scipy",
    ],
    extras_require={
        "qt": ["PyQt6", "PyQt6-WebEngine"],
        "dask": ["dask[distributed]"],
        "dev": ["dask[distributed]", "hypothesis", "mypy", "pytest", "pytest-qt", "ruff"],
    },
    entry_points={
        "orange.widgets": ["Multi-Instance = orangecontrib.mil.widgets"],
        "orange.widgets.tutorials": ["mil = orangecontrib.mil.tutorials"],
        "orange.canvas.help": ["html-index = orangecontrib.mil.widgets:WIDGET_HELP_PATH"],
    },
)
