"""JSON Schema, by the jsonschema package, which is slow to import. No `$ref` is ever fetched."""

from typing import TYPE_CHECKING, Any, NamedTuple

from chatlab_tui.core.errors import InputError
from chatlab_tui.text import one_line

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


class SchemaError(NamedTuple):
    message: str  # says where in the value, and may quote it
    rule: str  # the place in the schema, such as "properties/total/type"


def _validator(schema: dict[str, Any]) -> "Validator":
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    kind = validator_for(schema, default=Draft202012Validator)
    # Without a registry of its own, jsonschema would open any URL or file that a reference names.
    validator: Validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    return validator


def first_error(value: Any, schema: dict[str, Any]) -> SchemaError | None:
    """Return the most telling reason why a value is not valid under a schema, or None if it is valid."""
    from jsonschema.exceptions import best_match

    try:
        error = best_match(_validator(schema).iter_errors(value))
    except Exception:  # the schema of an imported conversation may hold anything
        return SchemaError("the schema cannot be applied to it", "all")
    if error is None:
        return None
    rule = "/".join(map(str, error.absolute_schema_path))
    return SchemaError(f"at {error.json_path}: {error.message}", rule)


def check_schema(schema: dict[str, Any]) -> None:
    """Raise an InputError unless this is a JSON Schema whose references all lead to a part of itself."""
    import jsonschema
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012, specification_with

    dialect = schema.get("$schema", "")
    if not isinstance(dialect, str):
        raise InputError('this is no JSON Schema: "$schema" must be text.')
    try:
        validator = _validator(schema)
        validator.check_schema(schema)
        resource = specification_with(dialect, default=DRAFT202012).create_resource(schema)
        _check_references(resource, Registry().resolver_with_root(resource))
        validator.is_valid({})  # which shows a schema that is nothing but a loop of references
    except jsonschema.SchemaError as error:
        raise InputError(
            f"this is no JSON Schema: at {error.json_path}, {one_line(error.message, 200)}"
        ) from None
    except RecursionError:
        raise InputError("it is nested too deeply, or its references go round in a circle.") from None


def _check_references(resource: Any, resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    contents = resource.contents
    for keyword in ("$ref", "$dynamicRef"):
        if not isinstance(contents, dict) or keyword not in contents:
            continue
        try:
            resolver.lookup(str(contents[keyword]))
        except (Unresolvable, ValueError):
            raise InputError(
                f'the reference "{one_line(str(contents[keyword]), 100)}" leads to nothing in this schema. '
                'chatlab fetches no other file: copy what it names into "$defs".'
            ) from None
    for inner in resource.subresources():
        _check_references(inner, resolver.in_subresource(inner))
