"""The shell of every page: its template, style, scripts and security policy."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from flowtactic import words
from flowtactic.output.document import Document, Figure
from flowtactic.output.html.plots import plot_json


def _as_text(value: object) -> object:
    # Escaping stops markup, but not characters that reorder or hide the text around them.
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(map(words.printable, value.split("\n")))
    return value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plot_json"] = plot_json
    environment.tests["kind"] = lambda value, name: type(value).__name__ == name
    return environment


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _policy(scripts: Sequence[str]) -> str:
    """Allow no request at all, and no script but these."""
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in scripts)
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests) or "'none'"
    # Plotly styles its plots inline, and saves a picture by way of a blob.
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'"
    )


def render_page(
    template: str,
    *,
    title: str,
    plots: bool,
    scripts: Sequence[str] = (),
    styles: Sequence[str] = (),
    **context: object,
) -> str:
    """Fill a template that extends base.html. It, `scripts` and `styles` are names in assets/."""
    code = [_asset(name) for name in scripts]
    if plots:
        plotly = files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
        code = [plotly, _asset("plots.js"), *code]
    page = _environment().get_template(template)
    return page.render(
        title=title,
        policy=_policy(code),
        scripts=[Markup(each) for each in code],
        styles=[Markup(_asset(name)) for name in ("page.css", *styles)],
        **context,
    )


def render(document: Document) -> str:
    blocks = (block for section in document.sections for block in section.blocks)
    plots = any(isinstance(block, Figure) for block in blocks)
    return render_page(
        "document.html", title=document.title, plots=plots, sections=document.sections
    )
