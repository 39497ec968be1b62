"""Orange adds four checks of `self.widget` to each WidgetTest. Once for a widget is enough."""

from Orange.widgets.tests.base import WidgetTest


class QuietTest(WidgetTest):
    test_minimum_size = test_image_export = test_msg_base_class = test_zero_size_data = None


def with_stock_checks(cls):
    checked = type("Checked", (WidgetTest,), {})
    for name, check in vars(QuietTest).items():
        if name.startswith("test_") and check is None and hasattr(checked, name):  # 3.37 has three
            setattr(cls, name, getattr(checked, name))
    return cls
