"""A small network that learns how much to heed each instance of a bag."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from orangecontrib.mil.bags.labels import CLASSES_OR_NUMBERS
from orangecontrib.mil.bags.labels.numbers import Numbers
from orangecontrib.mil.learners.options import Between, OneOf, option, with_options
from orangecontrib.mil.methods.adam import Adam
from orangecontrib.mil.methods.base import MarginFit, ScaledLearner, ScaledModel, Task
from orangecontrib.mil.methods.points import Points, runs
from orangecontrib.mil.metrics import correlations
from orangecontrib.mil.progress import Progress

HIDDEN, ATTENDING = 32, 16  # units
RATE, DECAY = 0.01, 0.003
BATCH_INSTANCES, BATCH_BAGS = 400, 16  # a batch has about as many as the larger of the two
POOLINGS = {"attention": "Learned attention", "primary": "One primary instance, for numbers"}
PRIMARY_METHOD = (
    "The label was predicted by primary-instance regression: a hyperplane was fitted, in turns, to "
    "the one instance of each bag that lay nearest to it."
)

# Several networks side by side: each array's first axis is the network.
#   embed (columns, HIDDEN), embed_bias (1, HIDDEN)      an instance's hidden units
#   attend (HIDDEN, ATTENDING), heed (ATTENDING, 1)      from those, its claim to attention
#   judge (HIDDEN, 1), judge_bias (1, 1)                 from those, its log-odds
Networks = dict[str, np.ndarray]


class Pass(NamedTuple):
    hidden: np.ndarray  # (networks, instances, HIDDEN)
    attending: np.ndarray  # (networks, instances, ATTENDING)
    attention: np.ndarray  # (instances, networks): adds up to 1 in each bag
    verdicts: np.ndarray  # (instances, networks): log-odds
    log_odds: np.ndarray  # (bags, networks)


def new_networks(n: int, n_columns: int, rng: np.random.Generator) -> Networks:
    def drawn(rows: int, columns: int, spread: float) -> np.ndarray:
        return spread * rng.standard_normal((n, rows, columns), np.float32)

    return {
        "embed": drawn(n_columns, HIDDEN, n_columns**-0.5),
        "embed_bias": drawn(1, HIDDEN, 0.1),
        "attend": drawn(HIDDEN, ATTENDING, HIDDEN**-0.5),
        "heed": drawn(ATTENDING, 1, 0.1),
        "judge": drawn(HIDDEN, 1, 0.01),
        "judge_bias": drawn(1, 1, 0.0),
    }


def inputs_of(points: Points) -> np.ndarray:
    """With a variance of 1 in the average column."""
    return points.x * points.x.shape[1] ** 0.5


def forward(nets: Networks, points: Points) -> Pass:
    hidden = np.maximum(inputs_of(points) @ nets["embed"] + nets["embed_bias"], 0)
    attending = np.tanh(hidden @ nets["attend"])
    claims = (attending @ nets["heed"])[..., 0].T
    attention = np.exp(claims - points.spread(points.max(claims)))
    attention /= points.spread(points.sum(attention))
    verdicts = (hidden @ nets["judge"] + nets["judge_bias"])[..., 0].T
    return Pass(hidden, attending, attention, verdicts, points.sum(attention * verdicts))


def gradients(
    nets: Networks, points: Points, y: np.ndarray, weights: np.ndarray, link: Callable = expit
) -> Networks:
    """Of the log-loss of the bags, which count by `weights`: (bags, networks). With the
    identity for a `link`, of half the squared error."""
    seen = forward(nets, points)
    by_verdict = points.spread((link(seen.log_odds) - y[:, None]) * weights) * seen.attention
    by_claim = (by_verdict * (seen.verdicts - points.spread(seen.log_odds))).T[..., None]
    by_verdict = by_verdict.T[..., None]
    by_attending = by_claim * _turned(nets["heed"]) * (1 - seen.attending**2)
    by_hidden = by_verdict * _turned(nets["judge"]) + by_attending @ _turned(nets["attend"])
    by_hidden *= seen.hidden > 0
    return {
        "embed": inputs_of(points).T @ by_hidden,
        "embed_bias": by_hidden.sum(axis=1, keepdims=True),
        "attend": _turned(seen.hidden) @ by_attending,
        "heed": _turned(seen.attending) @ by_claim,
        "judge": _turned(seen.hidden) @ by_verdict,
        "judge_bias": by_verdict.sum(axis=1, keepdims=True),
    }


def passes(nets: Networks, points: Points) -> Iterator[Pass]:
    return (forward(nets, points.take(run)) for run in runs(points.sizes, 10 * BATCH_INSTANCES))


def _turned(stacked: np.ndarray) -> np.ndarray:
    return stacked.swapaxes(1, 2)


class AttentionModel(ScaledModel):
    stored_kind = "attention model"

    def margins(self, represented: Points) -> np.ndarray:
        if self.learner.pooling == "primary":
            return POOLS[self._own("pool")](represented, self.instance_margins(represented))
        parts = passes(self._own("networks"), represented)
        return np.concatenate([part.log_odds.mean(axis=1) for part in parts])

    def instance_margins(self, points: Points) -> np.ndarray:
        """An instance's verdict times its attention, scaled so that their mean is the bag's."""
        if self.learner.pooling == "primary":
            return heights(points, self._own("plane"))
        parts = passes(self._own("networks"), points)
        shares = np.concatenate([(part.attention * part.verdicts).mean(axis=1) for part in parts])
        return shares * points.spread(points.sizes)

    def _summary(self) -> str:
        if self.learner.pooling == "primary":
            return f"the {self._own('pool')} of one linear function of a bag's instances."
        return "the mean of small networks, which each weigh a bag's instances by attention."


@with_options
class AttentionLearner(ScaledLearner):
    """After Ilse, Tomczak and Welling, with their plain attention, trained for so many `steps`.

    Departures: one hidden layer, weight decay for dropout, and batches of several bags. Five
    networks are averaged, each blind to a fifth of the bags, on which the odds are calibrated.

    For numeric labels, the `pooling` "primary" is Ray and Page's regression, in which one instance
    of each bag has all the attention, and the network is a hyperplane. Departures: a slight ridge;
    and held-out bags choose among the starts, and whether a new bag is answered by its instances'
    mean, highest or lowest, which the paper leaves open.
    """

    steps: int = option(200, Between(10, 10_000))
    pooling: str = option("attention", OneOf(POOLINGS))

    __returns__ = AttentionModel
    stored_kind = "attention learner"
    format_version = 2
    title = "Attention"
    advice = "For many bags with dense features, such as the embeddings of image tiles."
    method = (
        "Bags were classified by the mean of five small neural networks that pool their instances "
        "by learned attention."
    )
    numeric_method = (
        "The label was predicted by the mean of five small neural networks that pool a bag's "
        "instances by learned attention."
    )
    takes = CLASSES_OR_NUMBERS
    reference = (
        "Ilse, Tomczak and Welling (2018). Attention-based deep multiple instance learning. ICML."
    )
    most_instances = 100_000
    largest_bag = 1_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pooling == "primary":
            self.takes, self.numeric_method = (Numbers,), PRIMARY_METHOD
            self.reference = "Ray and Page (2001). Multiple instance regression. ICML."

    def _classify(self, represented: Points, task: Task, progress: Progress) -> MarginFit:
        if self.pooling == "primary":
            return fit_primary(represented, task, progress)
        points, folds, rng = represented, task.folds, task.rng()
        seen = ~np.column_stack(folds) if folds else np.ones((len(points), self.n_folds), bool)
        nets = new_networks(seen.shape[1], points.x.shape[1], rng)
        descents = {name: Adam(values, RATE) for name, values in nets.items()}
        size = min(len(points), max(BATCH_BAGS, BATCH_INSTANCES * len(points) // len(points.x)))
        y, weights = task.label.response.astype(np.float32), (seen / size).astype(np.float32)
        for step in range(self.steps):
            progress(step / self.steps)
            batch = rng.choice(len(points), size, replace=False)
            found = gradients(nets, points.take(batch), y[batch], weights[batch], task.label.link)
            for name, descent in descents.items():
                descent.rate = RATE * min(1, 2 - 2 * step / self.steps)
                descent.descend(found[name] + DECAY * nets[name] * ("bias" not in name))
        log_odds = np.concatenate([part.log_odds for part in passes(nets, points)]).astype(float)
        margins = log_odds[~seen] if folds else log_odds.mean(axis=1)
        return MarginFit(
            {"networks": nets}, task.label.calibration(margins), margins if folds else None
        )


# --- Ray and Page's regression: one instance of each bag, the primary one, lies on a hyperplane

RANDOM_STARTS, MOST_ROUNDS = 6, 15
PENALTY = 0.01  # the columns' variances add up to 1
POOLS = {"mean": Points.mean, "highest": Points.max, "lowest": Points.min}  # a stored format


def heights(points: Points, plane: np.ndarray) -> np.ndarray:
    """Of each instance. A plane is its slopes, and last its intercept."""
    return points.x @ plane[:-1] + plane[-1]


def plane_through(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    centres = x.mean(axis=0, dtype=float)
    x = x - centres
    if len(x) < len(centres):
        slopes = x.T @ np.linalg.solve(x @ x.T + PENALTY * np.eye(len(x)), y - y.mean())
    else:
        slopes = np.linalg.solve(x.T @ x + PENALTY * np.eye(len(centres)), y @ x)
    return np.append(slopes, y.mean() - centres @ slopes)


def settled(points: Points, y: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """In turns, each bag's primary instance is the one that errs least, and the plane is refitted
    to those."""
    primary = np.empty(0, int)
    for _ in range(MOST_ROUNDS):
        nearest = points.argmax(-np.abs(heights(points, plane) - points.spread(y)))
        if np.array_equal(nearest, primary):
            break
        primary, plane = nearest, plane_through(points.x[nearest], y)
    return plane


def fit_primary(points: Points, task: Task, progress: Progress) -> MarginFit:
    """Held-out bags choose among the starts, and how the instances of a new bag are pooled: its
    primary one is not known."""
    rng, everyone = task.rng(), np.ones(len(points), bool)
    drawn = points.starts + rng.integers(points.sizes, size=(RANDOM_STARTS, len(points)))
    starts = [pool(points, points.x) for pool in POOLS.values()] + [points.x[r] for r in drawn]
    folds = task.folds

    def fitted(start: np.ndarray, seen: np.ndarray) -> np.ndarray:
        y = task.label.residuals[seen]
        return settled(points.take(np.flatnonzero(seen)), y, plane_through(start[seen], y))

    margins = np.empty((len(points), len(starts), len(POOLS)))
    for done, start in enumerate(starts):
        for fold in folds or [everyone]:
            progress(done / len(starts))
            own = heights(points, fitted(start, ~fold if folds else fold))
            margins[fold, done] = np.column_stack([f(points, own) for f in POOLS.values()])[fold]
    fits = correlations(margins.reshape(len(points), -1), task.label.residuals)
    start, pool = divmod(int(fits.argmax()), len(POOLS))
    learned = {"plane": fitted(starts[start], everyone), "pool": list(POOLS)[pool]}
    return MarginFit(
        learned,
        task.label.calibration(margins[:, start, pool]),
        margins[:, start, pool] if folds else None,
    )
