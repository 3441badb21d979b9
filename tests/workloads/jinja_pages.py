"""Compiles and renders templates with inheritance, macros, recursive loops and filters."""

import jinja2

TEMPLATES = {
    "base": "<title>{% block title %}{% endblock %}</title>{% block body %}-{% endblock %}",
    "macros": "{% macro price(cents) %}{{ '%.2f'|format(cents / 100) }}{% endmacro %}",
    "page": """{% extends "base" %}{% from "macros" import price %}
        {% block title %}{{ shop|title|truncate(12) }}{% endblock %}
        {% block body %}{{ super() }}
        {% for item in items|sort(attribute="name") if item.cents recursive %}
            {{ loop.index }} {{ item.name|e }} {{ price(item.cents) }} {{ item.tags|join(", ") }}
            {% if item.parts is defined %}{{ loop(item.parts) }}{% endif %}
        {% endfor %}{% endblock %}""",
}
PARTS = [{"name": f"<part {n}>", "cents": n, "tags": []} for n in range(4)]
ITEMS = [{"name": f"i{n}", "cents": 7 * n, "tags": ["a", "b"], "parts": PARTS} for n in range(10)]


def load(name):
    return TEMPLATES[name], f"{name}.html", None


def work():
    environment = jinja2.Environment(loader=jinja2.FunctionLoader(load), autoescape=True)
    for _ in range(5):
        environment.get_template("page").render(shop="the corner shop", items=ITEMS)
