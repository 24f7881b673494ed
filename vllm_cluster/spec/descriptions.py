"""A key's description is the docstring below its field.

pydantic could read those too, but it would parse the models' source in every `up`.
"""

import ast
import functools
import inspect
from itertools import pairwise
from typing import Any

from pydantic import BaseModel


@functools.cache
def descriptions(model: type[BaseModel]) -> dict[str, str]:
    """By key, as a stack file spells it."""
    texts = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(owner)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    texts[name] = inspect.cleandoc(text)
    return {field.alias or name: texts[name] for name, field in model.model_fields.items() if name in texts}


def add_to_schema(schema: dict[str, Any], model: type[BaseModel]) -> None:
    for key, text in descriptions(model).items():
        schema["properties"][key]["description"] = text
