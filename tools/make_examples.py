"""Write the generated tables and the saved model that the example workflows read."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from orangecontrib.mil import MOG3PMILearner, load_dataset, make_bags, read_instances

FOLDER = Path(__file__).parents[1] / "orangecontrib" / "mil" / "tutorials"


def biopsy(random: np.random.RandomState, patient: str, relapse: bool) -> pd.DataFrame:
    """Any cell may be large, or stain strongly. Only in a relapse do a few cells do both."""
    size = random.randint(15, 31)
    kinds = random.choice(["plain", "large", "stained"], size, p=[0.7, 0.15, 0.15])
    if relapse:
        kinds[random.choice(size, random.randint(1, 4), replace=False)] = "both"
    large, stained = np.isin(kinds, ["large", "both"]), np.isin(kinds, ["stained", "both"])
    return pd.DataFrame(
        {
            "patient": patient,
            "area": random.normal(np.where(large, 78, 45), 9).round(1),
            "ki67": random.gamma(9, np.where(stained, 6, 2)).clip(max=100).round(1),
            "roundness": random.beta(8, 2, size).round(2),
            "texture": random.normal(12, 3, size).round(1),
        }
    )


def cohort(seed: int, prefix: str, size: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of cells, and a clinical sheet."""
    random = np.random.RandomState(seed)  # its stream is the same under every NumPy
    patients = [f"{prefix}{number + 1:03}" for number in range(size)]
    relapses = random.permutation(size) < 0.4 * size
    cells = pd.concat(biopsy(random, *pair) for pair in zip(patients, relapses, strict=True))
    return cells, pd.DataFrame({"patient": patients, "relapse": np.where(relapses, "yes", "no")})


def points() -> pd.DataFrame:
    rows = load_dataset("planted2d")
    labels = np.take(rows.domain.class_var.values, rows.Y.astype(int))
    x, y = rows.X.T
    return pd.DataFrame({"bag": rows.metas[:, 0], "x": x, "y": y, "label": labels})


def section(random: np.random.RandomState, responds: bool) -> pd.DataFrame:
    """Tumour cells may divide, and T cells are everywhere. Responders have more dividing T cells,
    most of them in one spot at the tumour's edge."""
    size = random.randint(300, 450)
    dividing = random.uniform(0.04, 0.12) if responds else random.uniform(0.005, 0.025)
    tumour, resting = random.uniform(0.3, 0.5), random.uniform(0.08, 0.3)
    shares = [tumour, resting, dividing, 1 - tumour - resting - dividing]
    kinds = random.choice(["tumour", "resting", "dividing", "other"], size, p=shares)
    is_tumour, is_dividing = kinds == "tumour", kinds == "dividing"
    places, angle = random.uniform(0, 500, (size, 2)), random.uniform(0, 2 * np.pi)
    places[is_tumour] = random.normal(250, 70, (is_tumour.sum(), 2))
    edge = 250 + 140 * np.array([np.cos(angle), np.sin(angle)])
    places[is_dividing] = random.normal(edge, 30, (is_dividing.sum(), 2))
    bright = {
        "CD8": is_dividing | (kinds == "resting"),
        "Ki67": is_dividing | (is_tumour & (random.rand(size) < random.uniform(0.1, 0.6))),
        "PanCK": is_tumour & (random.rand(size) < 0.6),
        "CD68": (kinds == "other") & (random.rand(size) < 0.4),
    }
    markers = {
        name: random.normal(np.where(is_bright, 5, 1.5), 0.55).clip(0).round(2)
        for name, is_bright in bright.items()
    }
    return pd.DataFrame(dict(zip("xy", places.round().astype(int).T, strict=True)) | markers)


def study() -> dict[str, pd.DataFrame]:
    """A file for each of 28 tissue sections, their sample sheet, and four new sections."""
    random = np.random.RandomState(2)
    responds = np.concatenate([random.permutation(14) < 7 for _ in range(2)])
    names = [f"S{number + 1:02}" for number in range(len(responds))]
    ages = random.randint(41, 80, len(names))
    sheet = {"Sample": names, "Response": np.where(responds, "yes", "no"), "Age": ages}
    tables = {"cohort/sheet": pd.DataFrame(sheet)}
    for number, name in enumerate(names):
        tables[f"cohort/samples/batch{number // 14 + 1}/{name}"] = section(random, responds[number])
    return tables | {f"cohort/new/N{n:02}": section(random, n % 2 == 0) for n in range(1, 5)}


def atoms() -> pd.DataFrame:
    """A molecule is more potent for a negative aromatic atom, and for each hydrogen-bond donor."""
    random, molecules = np.random.RandomState(3), []
    for number in range(150):
        size = random.randint(8, 20)
        aromatic, donor = random.rand(2, size) < random.uniform([[0.1], [0.05]], [[0.6], [0.5]])
        charge = random.normal(0, 0.25, size).round(2)
        potency = 5.2 + 0.8 * (aromatic & (charge <= -0.3)).any() + 0.15 * donor.sum()
        columns = {
            "molecule": f"M{number + 1:03}",
            "potency": round(potency + random.normal(0, 0.2), 2),
            "aromatic": np.where(aromatic, "yes", "no"),
            "donor": np.where(donor, "yes", "no"),
            "charge": charge,
            "surface": random.gamma(6, 2, size).round(1),
        }
        molecules.append(pd.DataFrame(columns))
    return pd.concat(molecules)


def visits() -> pd.DataFrame:
    """Twelve donors at two centres, one of which stains more dimly, before and after a vaccine. It
    raises the dividing CD8 T cells, and the B cells."""
    random, samples = np.random.RandomState(4), []
    markers = ["CD3", "CD8", "CD19", "CD14", "Ki67"]
    # CD4 T cells, resting and dividing CD8 T cells, B cells, and monocytes.
    bright = np.array(
        [[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [1, 1, 0, 0, 1], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]]
    )
    for donor in range(12):
        own = np.array([30, 15, 4, 12, 35]) * random.lognormal(0, 0.3, 5)
        for visit, change in (("before", 1), ("after", np.array([1, 1, 2.5, 1.7, 1]))):
            kinds = random.choice(5, 400, p=own * change / np.sum(own * change))
            values = random.normal(1.2 + bright[kinds] * (3.8 - 0.5 * (donor % 2)), 0.5)
            design = {
                "sample": f"V{len(samples) + 1:02}",
                "donor": f"D{donor + 1}",
                "centre": "AB"[donor % 2],
            }
            cells = dict(zip(markers, values.clip(0).round(1).T, strict=True))
            samples.append(pd.DataFrame(design | {"visit": visit} | cells))
    return pd.concat(samples)


def relapses() -> pd.DataFrame:
    """Sixty tumours. The hazard of a relapse rises with the share of dividing tumour cells, and the
    study ends before many have had one."""
    random, tumours = np.random.RandomState(5), []
    for number in range(60):
        share = random.uniform(0.02, 0.3)
        kinds = random.choice(3, 200, p=[share, 0.6 - share, 0.4])  # dividing, resting, T cells
        bright = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1]])[kinds]
        cells = dict(
            zip(
                ["PanCK", "Ki67", "CD3"],
                random.normal(1.5 + 3.5 * bright, 0.5).round(1).T,
                strict=True,
            )
        )
        time, last_seen = random.exponential(500 * np.exp(-17 * share)), random.uniform(24, 72)
        label = {"months": round(min(time, last_seen), 1), "relapsed": int(time <= last_seen)}
        tumours.append(pd.DataFrame({"patient": f"P{number + 1:02}"} | label | cells))
    return pd.concat(tumours)


def pumps() -> pd.DataFrame:
    """Eighty pumps, each of which runs at its own level. Before a failure, the vibration climbs."""
    random, logs = np.random.RandomState(6), []
    for number in range(80):
        hours, fails = np.arange(48), random.rand() < 0.4
        climb = fails * random.uniform(0.06, 0.12) * (hours - random.randint(20, 36)).clip(0)
        signals = {
            "vibration": random.uniform(2, 7) + climb + random.normal(0, 0.15, 48),
            "temperature": random.uniform(50, 70) + 2 * np.sin(hours / 4) + random.normal(0, 1, 48),
        }
        own = {"pump": f"P{number + 1:02}", "failed": "yes" if fails else "no", "hour": hours}
        logs.append(pd.DataFrame(own | signals).round(2))
    return pd.concat(logs)


def customers() -> dict[str, pd.DataFrame]:
    """Those who spend little on groceries tend to leave, as do most who never paid for anything."""
    random, payments, sheet = np.random.RandomState(7), [], []
    for number in range(240):
        name, n = f"C{number + 1:03}", random.randint(8, 20) * (random.rand() > 0.06)
        kind, amount = (
            random.choice(["groceries", "fuel", "travel"], n),
            random.lognormal(3.3, 0.8, n),
        )
        payments.append(pd.DataFrame({"customer": name, "kind": kind, "amount": amount.round(2)}))
        left = amount[kind == "groceries"].sum() < random.normal(100, 20)
        sheet.append((name, random.randint(18, 80), "yes" if left else "no"))
    columns = ["customer", "age", "left"]
    return {"payments": pd.concat(payments), "customers": pd.DataFrame(sheet, columns=columns)}


def main() -> None:
    cells, patients = cohort(0, "P", 100)
    tables = {"cells": cells, "patients": patients, "new-cells": cohort(1, "N", 12)[0]}
    tables |= {"points": points(), "atoms": atoms(), "visits": visits(), "relapses": relapses()}
    for name, table in (tables | {"pumps": pumps()} | customers() | study()).items():
        (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(FOLDER / f"{name}.csv", index=False, lineterminator="\n")
    rows, sheet = (read_instances(FOLDER / name) for name in ("cells.csv", "patients.csv"))
    model = MOG3PMILearner()(make_bags(rows, by="patient", label="relapse", labels=sheet))
    (FOLDER / "relapse.pkcls").write_bytes(pickle.dumps(model, protocol=4))
    print(model)


if __name__ == "__main__":
    main()
