"""Package definition, with the icons and the F1 help. Tool settings are in pyproject.toml."""

import re
import shutil
from pathlib import Path

from markdown import markdown
from setuptools import find_namespace_packages, setup
from setuptools.command.build_py import build_py

DOCS, WIDGETS = Path("docs"), Path("orangecontrib/mil/widgets")


class BuildWithIconsAndHelp(build_py):
    """The canvas looks for both beside the widgets, in an editable install too."""

    def run(self) -> None:
        super().run()
        widgets = WIDGETS if self.editable_mode else self.build_lib / WIDGETS
        shutil.copytree("icons", widgets / "icons", dirs_exist_ok=True)
        write_help(widgets / "help")


def write_help(target: Path) -> None:
    """All of docs/ as HTML, so that the widgets' pages keep their links."""
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(DOCS, target, ignore=shutil.ignore_patterns("*.md", "template.html"))
    for page in DOCS.rglob("*.md"):
        html = help_page(page.read_text(encoding="utf-8"))
        (target / page.relative_to(DOCS)).with_suffix(".html").write_text(html, encoding="utf-8")


def help_page(text: str) -> str:
    body = markdown(text, extensions=["fenced_code", "tables", "toc"])
    body = re.sub(r'(href="[^":]*)\.md\b', r"\1.html", body)
    template = (DOCS / "template.html").read_text(encoding="utf-8")
    return template.replace("TITLE", text.partition("\n")[0].lstrip("# ")).replace("BODY", body)


setup(
    name="Orange3-MIL",
    version="0.2.0",
    description="Short, readable rules from multiple-instance data, for Orange",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="GPL-3.0-or-later",
    keywords=["orange3 add-on", "multiple-instance learning", "rule learning"],
    python_requires=">=3.11",
    packages=find_namespace_packages(include=["orangecontrib.*"], exclude=["*.icons", "*.help*"]),
    package_data={"": ["*.ows", "*.csv", "*.md", "*.pkcls", "*.ipynb"]},
    cmdclass={"build_py": BuildWithIconsAndHelp},
    install_requires=[
        "Orange3>=3.37",
        "charset-normalizer>=3",
        "joblib>=1.4",
        "lark>=1.1.2",
        "matplotlib>=3.6",
        "numba>=0.61",
        "numpy>=1.26",
        "pandas>=2.1",
        "psutil",
        "python-calamine>=0.4",
        "scikit-learn>=1.4",
        "scipy>=1.11",
        "threadpoolctl",
    ],
    extras_require={
        "qt": ["PyQt6", "PyQt6-WebEngine"],
        "parquet": ["pyarrow"],
        "h5ad": ["anndata>=0.11"],
        "dask": ["dask[distributed]"],
        "dev": [
            "anndata>=0.11",
            "dask[distributed]",
            "duckdb",
            "flowio>=1.4",
            "flowkit",
            "hypothesis",
            "lifelines",
            "mypy",
            "nbclient",
            "odfpy",
            "pyarrow",
            "pytest",
            "pytest-qt",
            "pytest-xdist",
            "ruff",
            "xlwt",
        ],
    },
    entry_points={
        "orange.widgets": ["Multi-Instance = orangecontrib.mil.widgets"],
        "orange.widgets.tutorials": ["mil = orangecontrib.mil.tutorials"],
        "orange.canvas.help": ["html-index = orangecontrib.mil.widgets:WIDGET_HELP_PATH"],
    },
)
