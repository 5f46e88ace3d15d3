"""Everything that derives from a config model: fields, validation, masking and safe edits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson
from pydantic import BaseModel, SecretStr, ValidationError
from pydantic_core import to_jsonable_python

from channel_plugins import addresses, blanks, credentials
from channel_plugins.credentials import MASK as MASK
from channel_plugins.shapes import Shape
from hermit import logs
from hermit.errors import Forbidden, Invalid, TooLarge
from hermit.scrubber import Protection
from hermit.sdk import ChannelManifest, mistakes

MAX_CONFIG_BYTES = 256 << 10
ADMINS_ONLY = "Only an admin can set this, since it decides what Hermit connects to."

Model = type[BaseModel] | None
Values = dict[str, Any]


@dataclass(frozen=True)
class ConfigField:
    key: str
    label: str
    help: str
    type: str
    """A JSON Schema type."""
    required: bool
    default: Any
    choices: tuple[Any, ...]
    placeholder: str
    secret: bool
    address: bool
    advanced: bool
    multiline: bool
    """From `json_schema_extra={"x-multiline": True}`."""
    color: bool


@cache
def schema(model: Model) -> dict[str, Any]:
    return model.model_json_schema() if model else {"type": "object"}


@cache
def _shape(model: Model) -> Shape:
    return Shape([schema(model)], schema(model).get("$defs", {}))


@cache
def fields(model: Model) -> tuple[ConfigField, ...]:
    """In the order of declaration, with the advanced ones last."""
    whole, found = schema(model), []
    for key, spec in whole.get("properties", {}).items():
        # A secret or an address that is nested marks its whole field.
        declared = list(_shape(model).properties[key].declared(key))
        nodes = [node for _, shape in declared for node in shape.nodes]
        found.append(
            ConfigField(
                key=key,
                label=spec.get("title", key),
                help=spec.get("description", ""),
                type=(kind := next((n["type"] for n in nodes if "type" in n), "string")),
                required=key in whole.get("required", ()),
                default=spec.get("default"),
                choices=()
                if kind in ("array", "object")
                else tuple(value for n in nodes for value in n.get("enum", ())),
                placeholder=str(next(iter(spec.get("examples", ())), "")),
                secret=any(shape.secret for _, shape in declared),
                address=any(addresses.is_address(*each) for each in declared),
                advanced=bool(spec.get("x-advanced")),
                multiline=bool(spec.get("x-multiline")),
                color=spec.get("format") == "color",
            )
        )
    return tuple(sorted(found, key=lambda field: (field.advanced, field.key == "proxy")))


def secret_keys(model: Model, values: Mapping[str, Any]) -> set[str]:
    """Anything that the model does not declare as public."""
    return set(values) - {field.key for field in fields(model) if not field.secret}


def hidden_keys(model: Model, values: Mapping[str, Any]) -> set[str]:
    """The secrets, and the addresses that carry one."""
    return {
        key for key, shown in masked(model, values).items() if shown != values[key]
    } | secret_keys(model, values)


def address_keys(model: Model, values: Mapping[str, Any] | None = None) -> set[str]:
    """Those of the model, and any others among `values` that are or hold an address."""
    declared = {field.key: field.address for field in fields(model)}
    others = (
        key
        for key, value in (values or {}).items()
        if key not in declared and _addresses(model, key, value)
    )
    return {*addresses.KEYS, *filter(declared.get, declared), *others}


def masked(model: Model, values: Mapping[str, Any]) -> Values:
    shown = {key: credentials.masked_address(value) for key, value in values.items()}
    return shown | {key: MASK for key in secret_keys(model, values) if values[key] is not None}


def secrets_in(model: Model, values: Mapping[str, Any]) -> set[str]:
    return set(credentials.found("", _shape(model), values))


def protect(model: Model, values: Mapping[str, Any]) -> Protection:
    """Keep this config's secrets out of logs and errors, until the result is released."""
    return logs.protect(secrets_in(model, values))


def parse(model: Model, values: Mapping[str, Any]) -> Any:
    try:
        return model.model_validate(values) if model else dict(values)
    except ValidationError as error:
        with protect(model, values):
            raise invalid(error) from None


def parse_channel(manifest: ChannelManifest, values: Mapping[str, Any]) -> Any:
    """What the plugin's `start` and `verify` get."""
    parsed = parse(manifest.config_model, values)
    if manifest.parse_config is None:
        return parsed
    with protect(manifest.config_model, values):
        try:
            return manifest.parse_config(dict(values))
        except ValidationError as error:
            raise invalid(error) from None
        except Exception as error:
            raise Invalid(logs.describe(error), field="config") from None


def invalid(error: ValidationError, whole: str = "config") -> Invalid:
    """It names the field at fault, or else the `whole`."""
    path, message = mistakes.first(error.errors())
    return Invalid(logs.describe(message), field=".".join(path) or whole)


def revise(
    model: Model,
    old: Mapping[str, Any],
    given: Mapping[str, Any],
    admin: bool,
    *,
    connects: bool = True,
) -> Values:
    """The clean values to store.

    A key left out or masked keeps its value; null resets it, and "" empties it. `connects` is
    false for a config that Hermit only stores, whose hosts and ports are just notes.
    """
    fresh = unmasked(model, old, given)
    new, before = _cleaned(model, blanks.merged(model, old, fresh)), {**_defaults(model), **old}
    for key in sorted({*new, *before} if connects else addresses.KEYS):
        if _addresses(model, key, new.get(key)) == _addresses(model, key, before.get(key)):
            continue
        if not admin:
            raise Forbidden(ADMINS_ONLY, field=key)
        stale = secret_keys(model, old) - fresh.keys() - {"proxy"}
        if kept := sorted(secret for secret in stale if old[secret]):
            raise Invalid(f"Enter this again, since {key} changed.", field=kept[0])
    # A key that a later release has added, at its default, is no change.
    return dict(old) if old and new == before else new


def unmasked(model: Model, old: Mapping[str, Any], given: Mapping[str, Any]) -> Values:
    """What was given, without the values that came back masked as they were shown."""
    shown = masked(model, old)
    kept = {key for key in hidden_keys(model, old) if given.get(key) == shown[key] is not None}
    fresh = {key: value for key, value in given.items() if value != MASK and key not in kept}
    for key in sorted(secret_keys(model, fresh)):
        if isinstance(fresh[key], str) and MASK[:2] in fresh[key]:
            raise Invalid("Remove the dots that stood for the old value.", field=key)
    for key in sorted((address_keys(model) | hidden_keys(model, old)) & fresh.keys()):
        if MASK[:2] in str(fresh[key]):
            raise Invalid("It changed, so enter the part behind the dots again.", field=key)
    return fresh


def _addresses(model: Model, key: str, value: Any) -> Values:
    shape = _shape(model)
    return dict(addresses.found(key, shape.properties.get(key, shape.item), value))


def replacing(model: Model, config: Mapping[str, Any]) -> Values:
    """A setup's result, with null for the optional credentials that it did without.

    Those are the secrets, and the form's main fields that have no default.
    """
    unused = {
        field.key: None
        for field in fields(model)
        if (field.secret or not field.advanced)
        and not (field.required or field.address or field.default is not None)
    }
    return {**unused, **config}


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The names of what changed, and none of the values. `config.key` names a key of a config."""
    names = []
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if key == "config" and isinstance(before, dict) and isinstance(after, dict):
            names += [f"config.{inner}" for inner in differences(before, after)]
        elif before != after:
            names.append(key)
    return names


def _defaults(model: Model) -> Values:
    defaults = {field.key: field.default for field in fields(model)}
    for name, field in model.model_fields.items() if model else ():
        # The schema leaves out what a factory makes.
        if field.default_factory and not field.default_factory_takes_validated_data:
            made = field.get_default(call_default_factory=True)
            made = made.model_dump(by_alias=True) if isinstance(made, BaseModel) else made
            defaults[field.alias or name] = to_jsonable_python(_revealed(made))
    return defaults


def _cleaned(model: Model, values: Values) -> Values:
    try:
        size = len(orjson.dumps(values))
    except TypeError as error:
        raise Invalid(f"It cannot be stored: {error}.", field="config") from None
    if size > MAX_CONFIG_BYTES:
        raise TooLarge(f"It is over {MAX_CONFIG_BYTES >> 10} KiB.", field="config")
    parsed = parse(model, values)
    plain: Values = to_jsonable_python(
        _revealed(parsed.model_dump(by_alias=True) if model else parsed)
    )
    return plain


def _revealed(value: Any) -> Any:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, dict):
        return {key: _revealed(item) for key, item in value.items()}
    return [_revealed(item) for item in value] if isinstance(value, list | tuple) else value
