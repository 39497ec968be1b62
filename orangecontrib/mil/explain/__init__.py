"""All that MIL Rule Viewer shows and says, without Qt. It starts from `review_of`."""

from typing import Any

from orangecontrib.mil.explain.review import Review
from orangecontrib.mil.explain.reviews.ensemble import EnsembleReview
from orangecontrib.mil.explain.reviews.front import FrontReview
from orangecontrib.mil.explain.reviews.numbers import NumericScoresReview, SumReview
from orangecontrib.mil.explain.reviews.scores import ScoresReview

_REVIEWS: dict[str, type[Review]] = {
    "front": FrontReview,
    "ensemble": EnsembleReview,
    "scores": ScoresReview,
}
_NUMERIC_REVIEWS: dict[str, type[Review]] = {"sum": SumReview, "scores": NumericScoresReview}


def _reviews(model: Any) -> dict[str, type[Review]]:
    return _NUMERIC_REVIEWS if getattr(model, "is_numeric", False) else _REVIEWS


def can_review(model: Any) -> bool:
    return getattr(model, "view", None) in _reviews(model)


def review_of(model: Any, **options: Any) -> Review:
    """The review that the model asks for, with the options of `Review`."""
    return _reviews(model)[model.view](model, **options)
