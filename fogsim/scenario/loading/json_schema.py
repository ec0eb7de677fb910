"""The JSON Schema with which editors complete and check scenario files."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from fogsim.scenario.model import Scenario

# pydantic leaves a bound that follows a validator under its own name.
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


class _EditorSchemaGenerator(GenerateJsonSchema):
    """Omits defaults, which are unitless SI numbers, and `required`, since `extends` may supply any key."""

    def field_is_required(self, field: Any, total: bool) -> bool:
        return False

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        inner = super().generate_inner(schema)
        for key in inner.keys() & _BOUNDS.keys():
            inner[_BOUNDS[key]] = inner.pop(key)
        return inner

    def default_schema(self, schema: Any) -> dict[str, Any]:
        return self.generate_inner(schema["schema"])


def build_json_schema() -> dict[str, Any]:
    schema = Scenario.model_json_schema(schema_generator=_EditorSchemaGenerator)
    for section in (schema, *schema["$defs"].values()):
        for field in section.get("properties", {}).values():
            if "description" in field:
                field["description"] = f"Default: {field['description']}."
    schema["properties"] |= {"extends": {"type": "string"}, "$schema": {"type": "string"}}
    return {"$schema": _EditorSchemaGenerator.schema_dialect, **schema}
