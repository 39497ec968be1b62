import re
from pathlib import Path

import pytest
from orangecanvas.help import HelpManager
from orangecanvas.resources import icon_loader

from tests.widgets.workflows import registry

NAMES = ["MIL Files", "MIL Data", "MOG3P-MI", "MIL Rule Ensemble", "MIL Method", "MIL Rule Viewer"]
NAMES += ["MIL Populations"]


@pytest.fixture
def widgets(qapp):
    return {widget.name: widget for widget in registry().widgets("Multi-Instance")}


def test_the_category_has_its_widgets_each_with_its_own_icon(widgets):
    assert list(widgets) == NAMES
    pictures = set()
    for item in (registry().category("Multi-Instance"), *widgets.values()):
        loader = icon_loader.from_description(item)
        assert loader.find(item.icon)
        image = loader.get(item.icon).pixmap(48, 48).toImage()
        pictures.add(tuple(image.pixel(x, y) for x in range(48) for y in range(48)))
    assert len(pictures) == len(NAMES) + 1


@pytest.mark.parametrize("name", NAMES)
def test_f1_finds_a_local_page_whose_screenshot_and_links_are_there(widgets, name):
    manager = HelpManager()
    manager.set_registry(registry())
    page = Path(manager.search({"id": widgets[name].qualified_name}).toLocalFile())
    html = page.read_text(encoding="utf-8")
    assert f">{name}</h1>" in html
    targets = re.findall(r'(?:src|href)="([^"#]+)', html)
    assert any(target.endswith(".png") for target in targets)
    assert [target for target in targets if not (page.parent / target).is_file()] == []
