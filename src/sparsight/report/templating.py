"""The pages' templates. Whatever is put into one is escaped, so users' names stay text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(loader=PackageLoader("sparsight.report"), autoescape=True, undefined=StrictUndefined)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
