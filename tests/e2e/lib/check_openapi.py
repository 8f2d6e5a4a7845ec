"""check_openapi.py DOCUMENT METHOD PATH request|response: checks the JSON on standard input."""

import json
import sys

import jsonschema


def strict(schema):
    """As JSON Schema spells it, and with no member that the document leaves out."""
    if isinstance(schema, list):
        return [strict(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: strict(value) for key, value in schema.items()}
    if schema.get("type") == "object" and "properties" in schema:
        schema["additionalProperties"] = False
    if schema.get("nullable") is True:
        schema["type"] = [schema["type"], "null"]
    return schema


name, method, path, side = sys.argv[1:]
with open(name) as file:
    document = json.load(file)
operation = document["paths"][path][method]
part = operation["requestBody"] if side == "request" else operation["responses"]["200"]
wanted = strict(part["content"]["application/json"]["schema"])
jsonschema.Draft4Validator.check_schema(wanted)
jsonschema.Draft4Validator({**wanted, "components": document["components"]}).validate(
    json.load(sys.stdin)
)
