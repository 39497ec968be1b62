"""The figures of one rule on some bags. Each draws on the axes, and gives its caption."""

import numpy as np

from orangecontrib.mil.bags.folds import batch_column
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.report.explanations import explainer_of
from orangecontrib.mil.report.figures import marks
from orangecontrib.mil.report.figures.marks import BLUE, DISTINCT, GREY, INK, MATCH, PLAIN, Axes
from orangecontrib.mil.report.figures.scene import Scene
from orangecontrib.mil.report.views.frequencies import frequencies_of
from orangecontrib.mil.report.views.gate import GatePicture, gate_axes, gate_features
from orangecontrib.mil.report.views.places import LIKE_UNITS, BagPlaces
from orangecontrib.mil.report.views.profile import profile_of
from orangecontrib.mil.report.views.signals import signals_of
from orangecontrib.mil.rules.conditions import Within
from orangecontrib.mil.rules.parser import unknown_feature_message
from orangecontrib.mil.rules.rule import Rule

PANEL = 1.08  # from one panel's left edge to the next's, in their widths


def frequencies(ax: Axes, scene: Scene) -> str:
    shown, words = frequencies_of(scene.bags, rule := _rule(scene)), scene.words
    x, y, places = shown.places(), shown.heights, np.arange(len(shown.classes))
    caption = f"Each dot is one of the {words.bags}, and bars are medians."
    if len(pairs := shown.pairs()):
        marks.strokes(ax, x[pairs], y[pairs], GREY, linewidth=0.6)
        caption += f' Lines join those of one "{scene.bags.group}".'
    colours = {"": (BLUE, ~scene.bags.positive), " ": (MATCH, scene.bags.positive)}
    if names := shown.batches.values:
        own = zip(("unknown", *names), (GREY, *DISTINCT), strict=False)
        colours = {n: (c, shown.batches.codes == i) for i, (n, c) in enumerate(own, -1)}
        caption += f' Colours are by "{batch_column(scene.bags.bags)}".'
    size = float(np.interp(np.log10(len(x)), [1.5, 3.5], [7, 2]))
    key = {n: marks.dots(ax, (x[s], y[s]), c, size) for n, (c, s) in colours.items() if s.any()}
    marks.legend(ax, key if names else {})
    medians = np.array(shown.medians())
    marks.strokes(ax, places[:, None] + [-0.25, 0.25], medians[:, None] + [0, 0], INK)
    if shown.decides:
        if shown.line is None:
            needed = 100 * shown.needed[:, None] + [0, 0]
            marks.strokes(ax, x[:, None] + [-0.025, 0.025], needed, INK, linewidth=0.6)
        else:
            ax.axhline(shown.line, color=INK, linestyle="--", linewidth=0.8)
        caption += " Dashes mark the rule's threshold."
    sizes = map(words.how_many, np.bincount(shown.class_of).tolist())
    marks.tick(ax.xaxis, enumerate(map("{}\n{}".format, shown.classes, sizes)))
    (low, high), share = shown.span, f"% of {words.parent}"
    ax.set(xlim=(-0.5, len(places) - 0.5), ylim=(low - (high - low) / 25, high + (high - low) / 25))
    marks.label(ax, y=shown.measure if rule.aggregate else share, title=_gate_name(rule))
    return caption


def gate(ax: Axes, scene: Scene) -> str:
    review, bags, rule = scene.review, scene.bags, _rule(scene)
    offered, wanted = gate_features(review, rule), scene.axes.get("Gate", ())
    features = gate_axes(offered, rule, wanted, review.member.info.known.categories)
    shown, verdicts = GatePicture(review, bags, rule, features), bags.verdicts(rule)
    lefts, (across, up) = PANEL * np.arange(len(shown.sides)), shown.scales
    shares = shown.shares(verdicts.evidence, verdicts.totals)
    for left, side, share in zip(lefts, shown.sides, shares, strict=True):
        marks.cloud(ax, side.cloud, left)
        ax.plot(left + np.array([0, 1, 1, 0, 0]), [0, 0, 1, 1, 0], color=INK, lw=0.8, clip_on=False)
        for box in shown.boxes(rule):
            for edge in box.edges:
                ends = [np.full(2, edge.place), np.array(box.span(1 - edge.axis))]
                x, y = ends[::-1] if edge.axis else ends
                ax.plot(left + x, y, color=INK, linewidth=1.5)
        title = f"{side.name}\n{100 * share:.3g}% of {scene.words.parent}"
        ax.text(left + 0.5, 1.02, title, ha="center", va="bottom", **PLAIN)
    ticks = across.ticks()
    ticks = ticks[:: 1 + sum(len(text) + 2 for _, text in ticks) * len(lefts) // 75]
    marks.tick(ax.xaxis, ((left + place, text) for left in lefts for place, text in ticks))
    marks.tick(ax.yaxis, up.ticks())
    marks.label(ax, shown.features[0] + across.remark, shown.features[1] + up.remark)
    ax.spines[:].set_visible(False)
    ax.set(xlim=(0, lefts[-1] + 1), ylim=(0, 1))
    return shown.caption(rule)


def profile(ax: Axes, scene: Scene) -> str:
    shown, key = profile_of(scene.bags, rule := _rule(scene)), {}
    rows = np.arange(len(shown.features))
    for name, colour, quartiles, y in (
        ("in the gate", MATCH, shown.own, rows - 0.15),
        (f"other {scene.words.parent}", GREY, shown.rest, rows + 0.15),
    ):
        marks.strokes(ax, quartiles[:, ::2], y[:, None] + [0, 0], colour, linewidth=2, alpha=0.6)
        key[name] = marks.dots(ax, (quartiles[:, 1], y), colour, 5)
    marks.tick(ax.xaxis, [(0.05, "low"), (0.95, "high")])
    marks.tick(ax.yaxis, enumerate(shown.features), fontsize=min(10, 200 / len(rows)))
    marks.label(ax, "Median and middle half, within each range", title=_gate_name(rule))
    marks.legend(ax, key)
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.3, -0.7))
    return shown.caption


def places(ax: Axes, scene: Scene) -> str:
    own = BagPlaces(scene.bags, bag := scene.bag)
    if not (axes := own.axes(scene.axes.get("Map", ()))):
        raise MILError("No two columns seem to be positions. Name them as the map's axes.")
    if scene.colour_by and scene.colour_by not in own.colourings:
        raise MILError(unknown_feature_message(scene.colour_by, own.colourings))
    matches = explainer_of(scene.review).matches(scene.bags, bag, scene.scored)
    shown = own.map_of(matches, axes, scene.colour_by)
    marks.cloud(ax, shown.cloud)
    layers = zip(shown.layers.items(), DISTINCT, strict=False)
    marks.legend(ax, {name: marks.dots(ax, points, c, 3) for (name, points), c in layers})
    marks.tick(ax.xaxis, shown.scales[0].ticks())
    marks.tick(ax.yaxis, shown.scales[1].ticks())
    marks.label(ax, axes[0], axes[1], _of_bag(scene, bag, matches))
    is_true = 1 / LIKE_UNITS < shown.aspect < LIKE_UNITS
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect=1 / shown.aspect if is_true else "auto")
    return f'Colours are by "{scene.colour_by}".' if scene.colour_by else "Matches are in colour."


def signals(ax: Axes, scene: Scene) -> str:
    matches = explainer_of(scene.review).matches(scene.bags, bag := scene.bag, scene.scored)
    shown = signals_of(scene.bags, bag, scene.scored.rule, matches)
    for band in (bands := shown.bands()):
        ax.plot(*band.line, color=BLUE, linewidth=1)
        marks.dots(ax, band.matches, MATCH, 4)
        ax.text(0.01, band.title_height, band.name, va="center", fontsize="small", **PLAIN)
    marks.tick(ax.xaxis, shown.scale.ticks())
    marks.tick(ax.yaxis, (tick for band in bands for tick in band.ticks), fontsize="small")
    marks.label(ax, shown.order, title=_of_bag(scene, bag, matches))
    ax.set(xlim=(0, 1), ylim=(0, len(bands) + 0.05))
    return "The dots are the matches."


def _rule(scene: Scene) -> Rule:
    if not scene.scored.is_rule:
        raise MILError("This figure is of a rule, and the model has none. Use a learner of rules.")
    return scene.scored.rule


def _gate_name(rule: Rule) -> str:
    node = rule.antecedent
    return str(node.terms[1] if isinstance(node, Within) else node) * bool(rule.conditions)


def _of_bag(scene: Scene, bag: int, matches: np.ndarray) -> str:
    found = f"{matches.sum():,} of {len(matches):,} {scene.words.instances}"
    return f"{scene.bags.name_of(bag)}: {found} match"
