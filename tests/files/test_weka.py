"""ARFF as Weka reads and writes it."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table

from orangecontrib.mil import make_bags, read_instances
from orangecontrib.mil.bags import arff as arff_writing
from orangecontrib.mil.data.reading import MILArffFormat
from tests.helpers import contents, four_bags, quiet_bags, read_text, rows_of, target_of

JAR = Path("/usr/share/java/weka.jar")
DATES = {
    "dd.MM.yyyy": "31.3.2024",
    "d MMM yy": "5 Mar 24",
    "EEEE, MMMM d, yyyy": "Sunday, March 31, 2024",
    "yyyyMMddHHmm": "202403311530",
    "M/d/yyyy h:mm a": "3/31/2024 12:05 AM",
    "yyyy-MM-dd'T'HH:mm:ss.SSSZ": "2024-03-31T15:30:07.250-0330",
    "yyyy-MM-dd HH:mm XXX": "2024-03-31 15:30 +02:00",
    "yyyy 'day' D": "2024 day 91",
    "hh 'o''clock' a": "03 o'clock PM",
}


@pytest.fixture
def weka(tmp_path):
    if not (JAR.exists() and shutil.which("java")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Debian's weka")
    java = [
        "java",
        "-Dfile.encoding=UTF-8",
        "-Duser.timezone=UTC",
        "-Duser.language=en",
        "-cp",
        JAR,
    ]
    return lambda *words: subprocess.check_output(
        [*java, *words], cwd=tmp_path, text=True, timeout=120
    )


def awkward_bags():
    domain = Domain(
        [
            ContinuousVariable("a 'b', {c} 5%"),
            DiscreteVariable("instances", ["l\\n", 'µ "x"', "<5"]),
        ],
        DiscreteVariable("the class", ["it's ill", "ok"]),
        [StringVariable("bag")],
    )
    x = [[0.1 + 0.2, 0], [np.nan, 1], [-1e-300, np.nan], [1e22, 2]]
    ids = [["a, b"], ["a, b"], ["c'%d"], ["e"]]
    return quiet_bags(Table.from_numpy(domain, x, [0, 0, 1, np.nan], ids), target_class="it's ill")


def test_saved_arff_is_read_back_whole(tmp_path):
    MILArffFormat.write(str(tmp_path / "bags.arff"), awkward_bags())
    bags = make_bags(read_instances(tmp_path / "bags.arff"))
    assert contents(bags) == contents(awkward_bags())
    assert target_of(bags) == "it's ill"


def test_weka_reads_saved_arff_and_we_read_what_it_writes(tmp_path, weka):
    bags = awkward_bags()
    MILArffFormat.write(str(tmp_path / "ours.arff"), bags)
    weka("weka.filters.AllFilter", "-i", "ours.arff", "-o", "weka.arff")
    ours, theirs = read_instances(tmp_path / "ours.arff"), read_instances(tmp_path / "weka.arff")
    assert theirs.domain == ours.domain
    assert theirs.metas.tolist() == ours.metas.tolist()
    np.testing.assert_equal(theirs.Y, ours.Y)
    np.testing.assert_allclose(theirs.X[:3], ours.X[:3], atol=1e-6)  # Weka writes six decimals


def test_a_plain_table_is_not_saved_as_arff_and_no_file_is_lost(tmp_path):
    (tmp_path / "old.arff").write_text("old")
    with pytest.raises(OSError, match="through MIL Data"):
        MILArffFormat.write(str(tmp_path / "old.arff"), four_bags())
    assert (tmp_path / "old.arff").read_text() == "old"


def test_dates_spaces_and_escapes_are_read_as_weka_reads_them(tmp_path, weka):
    # weka/core/converters/ArffLoader.java: initTokenizer, and parseAttribute for dates
    header = "".join(f'@attribute d{i} date "{pattern}"\n' for i, pattern in enumerate(DATES))
    header += "@attribute size {5\u00a0mm,'?','\\101\\f'}\n@attribute c {a,b}\n"
    dates = ",".join(f'"{text}"' for text in DATES.values())
    rows = "".join(f"{dates},{size},a\n" for size in ("5\u00a0mm", "'?'", "?", "'A\f'"))
    ours = read_text(tmp_path, f"@relation r\n{header}@data\n{rows}", "ours.arff")
    # This filter's values are plain numbers: the milliseconds of a date, or a category's index.
    filters = []
    for place in range(1, len(DATES) + 2):
        add = f"weka.filters.unsupervised.attribute.AddExpression -E a{place} -N n{place}"
        filters += ["-F", add]
    weka("weka.filters.MultiFilter", *filters, "-i", "ours.arff", "-o", "weka.arff")
    lines = (tmp_path / "weka.arff").read_text(encoding="utf-8").partition("@data")[2].strip()
    cells = [line.replace("?", "nan").split(",")[-len(DATES) - 1 :] for line in lines.split("\n")]
    np.testing.assert_allclose(ours.X * [*[1000] * len(DATES), 1], np.array(cells, float), 1e-14)


def test_wekas_learners_find_the_positive_class_that_we_declare_last(tmp_path, weka):
    random = np.random.default_rng(0)
    x = random.uniform(-10, 10, (100, 2))
    x[:50:5] = random.normal(15, 0.1, (10, 2))
    rows = rows_of(np.arange(100) // 5, x, np.arange(100) // 50, classes=("faulty", "ok"))
    MILArffFormat.write(str(tmp_path / "bags.arff"), quiet_bags(rows, target_class="faulty"))
    assert "@attribute label {ok,faulty}" in (tmp_path / "bags.arff").read_text()
    report = weka("weka.classifiers.mi.MIEMDD", "-t", "bags.arff", "-no-cv", "-o")
    assert report.partition("Correctly Classified Instances")[2].split()[0] == "20"


def test_a_save_that_fails_halfway_leaves_the_old_file(tmp_path, monkeypatch):
    def halfway(*args):
        yield "a line"
        raise OSError("No space left on device")

    (tmp_path / "old.arff").write_text("old")
    monkeypatch.setattr(arff_writing, "_data", halfway)
    with pytest.raises(OSError, match="No space"):
        MILArffFormat.write(str(tmp_path / "old.arff"), awkward_bags())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
