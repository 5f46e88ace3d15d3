"""What an empty value means in a config: none, wherever the model can hold none."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

Model = type[BaseModel] | None


def merged(model: Model, old: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Null resets a key to its default, and blank text empties it."""
    values = {k: v for k, v in old.items() if v is not None or _was_emptied(model, k)}
    for key, value in given.items():
        if value is None:
            values.pop(key, None)
        elif isinstance(value, str) and not value.strip():
            empties = _empties(model, key)
            values[key] = empties[0] if empties and "" not in empties else value
        else:
            values[key] = value
    return values


def emptied(model: Model, key: str) -> str | None:
    """What to give for a setting that a person left empty: "" for none, or null for the default."""
    usual = default(model, key)
    # A plain `str` takes "", but a client cannot do without its address.
    is_address = isinstance(usual, str) and re.fullmatch(r"\w+://\S+", usual)
    empties = _empties(model, key)
    return "" if usual is not None and (None in empties if is_address else empties) else None


def default(model: Model, key: str) -> Any:
    """As JSON. Of what factories make only collections count, since the rest may be random."""
    field = _fields(model).get(key)
    if field is None or field.is_required() or field.default_factory_takes_validated_data:
        return None
    value = to_jsonable_python(field.get_default(call_default_factory=True), fallback=str)
    return value if field.default_factory is None or isinstance(value, list | dict) else None


def _was_emptied(model: Model, key: str) -> bool:
    """Whether a stored null stands for none, and so must not give way to the default."""
    return default(model, key) is not None and None in _empties(model, key)


def _fields(model: Model) -> dict[str, FieldInfo]:
    return {f.alias or name: f for name, f in model.model_fields.items()} if model else {}


def _empties(model: Model, key: str) -> tuple[Any, ...]:
    """The empty values that this key takes."""
    if model is None or key not in _fields(model):
        return ()
    candidates: tuple[Any, ...] = ("", [], {}, None)
    return tuple(value for value in candidates if _takes(model, key, value))


def _takes(model: type[BaseModel], key: str, value: Any) -> bool:
    """Asks the model, since a validator may refuse what the schema allows."""
    try:
        model.model_validate({key: value})
    except ValidationError as error:
        return not any(problem["loc"][:1] == (key,) for problem in error.errors())
    except Exception:  # a plugin's validator that counts on the other fields
        return False
    return True
