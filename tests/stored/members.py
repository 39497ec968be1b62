"""What a script can read from models and their checks, as plain values."""

import json

import numpy as np

COUNTS = ("tp", "fp", "tn", "fn", "sensitivity", "specificity", "accuracy", "balanced_accuracy")


def _counts(counts):
    return {name: round(getattr(counts, name), 9) for name in COUNTS}


def _entry(entry):
    return {"rule": str(entry.rule), **_counts(entry)}


def _numbers(values):
    return np.round(np.asarray(values, float), 4).tolist()


def _member(member, bags):
    return {
        "target_class": member.target_class,
        "classes": member.domain.class_var.values,
        "features": [var.name for var in member.features],
        "n_conditions": member.n_conditions,
        "text": str(member),
        "scores": _numbers(member(bags, member.Probs)[:, 1]),
        "witnesses": len(member.witnesses(bags)),
    }


def _front_member(member, bags):
    return _member(member, bags) | {
        "front": [_entry(entry) for entry in member.front],
        "chosen": _entry(member.chosen),
        "demand_met": member.demand_met,
        "generations": [step.generation for step in member.history],
    }


def _ensemble_member(member, bags):
    return _member(member, bags) | {
        "rules": [str(rule) for rule in member.rules],
        "weights": _numbers(member.weights),
        "intercept": _numbers(member.intercept),
        "counts": _counts(member.counts),
        "importances": {k: _numbers(v) for k, v in member.feature_importances.items()},
    }


def _validation(result):
    return {
        "chosen": _counts(result.chosen),
        "curve": [_counts(counts) for counts in result.curve],
        "feature_frequency": result.feature_frequency,
        "per_class": {name: _validation(part) for name, part in result.per_class.items()},
    }


def described(bags, front, scorecard, *validations):
    values = {
        "front": {name: _front_member(m, bags) for name, m in front.per_class.items()},
        "scorecard": {name: _ensemble_member(m, bags) for name, m in scorecard.per_class.items()},
        "validations": [_validation(result) for result in validations],
    }
    return plain(values)


def of_model(model, bags):
    members = model.members.values()
    by_instance = [member.instance_scores(bags[:2]) for member in members]
    return plain(
        {
            "text": str(model),
            "settings": model.learner.settings,
            "scores": _numbers(model(bags, model.Probs)),
            "instance_scores": [_numbers(each) for each in by_instance if each is not None],
            "alternatives": [_entry(e) for m in members for e in getattr(m, "alternatives", ())],
        }
    )


def of_checks(validation, chance):
    return plain(
        _validation(validation)
        | {
            "accuracies": _numbers(validation.accuracies),
            "auc": _numbers(validation.auc),
            "rules": [str(rule) for rule in validation.rules],
            "predictions": _numbers(validation.predictions.get_column("Score")),
            "chance": _numbers([chance.score, chance.p_value, *chance.null]),
        }
    )


def plain(values):
    return json.loads(json.dumps(values))


def of_numeric_model(model, bags):
    by_instance = model.instance_scores(bags[:2])
    return plain(
        {
            "text": str(model),
            "settings": model.learner.settings,
            "scores": _numbers(model(bags)),
            "instance_scores": [] if by_instance is None else _numbers(by_instance),
            "json": model.to_json() if hasattr(model, "to_json") else None,
        }
    )


def of_numeric_checks(validation, chance):
    figures = [validation.r2, validation.rmse, validation.mae, chance.score, *chance.null]
    predictions = validation.predictions.get_column("Prediction")
    return {"figures": _numbers([*figures, *predictions]), "measure": chance.measure}


def of_validation(result):
    return plain(
        {
            "chosen": _numbers([*vars(result.chosen).values()]),
            "curve": [_counts(counts) for counts in result.curve],
            "feature_frequency": result.feature_frequency,
            "by_repeat": {name: _numbers(figures) for name, figures in result.by_repeat.items()},
            "rules": [str(rule) for rule in result.rules],
            "predictions": result.predictions and _numbers(result.predictions.X.ravel()),
            "per_class": {name: of_validation(part) for name, part in result.per_class.items()},
        }
    )
