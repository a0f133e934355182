"""GitHub's published OpenAPI description: it routes the stand-in's requests, pads its answers and judges both."""

import json
import re
from functools import cache
from pathlib import Path

from openapi_core import Config, OpenAPI
from openapi_core.testing import MockRequest, MockResponse

FILE = Path(__file__).parents[2] / ".tools/github/api.github.com.json"
HOST = "https://api.github.com"
ANYWHERE = {304, 401, 403, 404, 429, 502}
"""GitHub's guides allow these for any operation, and the description lists them for only some."""
_BLANK = {"integer": 1, "number": 1, "boolean": False, "array": []}
_TEXT = {"date-time": "2020-01-01T00:00:00Z", "uri": HOST, "email": "someone@example.com"}


def _with_null(node):
    """GitHub means `nullable` to hold for an enum too, where OpenAPI 3.0.3 wants null listed."""
    return node | {"enum": [*node["enum"], None]} if node.get("nullable") is True and "enum" in node else node


@cache
def load(names):
    return Description(names)


class Description:
    def __init__(self, names):
        """`names` are the operations to keep, as in `pulls_get`."""
        assert FILE.exists(), "run `ci/setup github` first"
        self.spec, self.routes, self._sound, paths = json.loads(FILE.read_text(), object_hook=_with_null), [], set(), {}
        for path, verbs in self.spec["paths"].items():
            for verb, operation in verbs.items():
                if (name := re.sub("[/-]", "_", operation["operationId"])) in names:
                    paths.setdefault(path, {})[verb] = operation
                    pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path))
                    self.routes.append((verb.upper(), pattern, name, operation))
        kept = {key: self.spec[key] for key in ("openapi", "info", "servers", "components")}
        self._api = OpenAPI.from_dict({**kept, "paths": paths}, config=Config(spec_validator_cls=None))

    def route(self, verb, path):
        for method, pattern, name, operation in self.routes:
            if method == verb and (match := pattern.fullmatch(path)):
                return name, operation, match.groupdict()
        raise AssertionError(f"the stand-in has no {verb} {path}")

    def resolve(self, node):
        while "$ref" in node:
            *_, kind, name = node["$ref"].split("/")
            node = self.spec["components"][kind][name]
        return node

    def answer(self, operation, status, given):
        response = self.resolve(operation["responses"].get(str(status), {}))
        return self.pad(response["content"]["application/json"]["schema"], given) if "content" in response else given

    def pad(self, schema, given=...):
        """What was given, with a blank for each required field that it lacks. `_as` picks among alternatives."""
        schema = self.resolve(schema)
        if isinstance(given, dict) and "_as" in given:
            rest = {key: value for key, value in given.items() if key != "_as"}
            return self.pad({"$ref": f"#/components/schemas/{given['_as']}"}, rest)
        if isinstance(given, list):
            return [self.pad(schema.get("items", {}), item) for item in given]
        if given is not ... and not isinstance(given, dict):
            return given
        if given is ... and schema.get("nullable") and "type" in schema:
            return None
        if parts := schema.get("allOf"):
            return self.pad(parts[0], given)
        if choices := schema.get("oneOf") or schema.get("anyOf"):
            return self.pad(choices[0], given) if given is ... else given
        if schema.get("type", "object") != "object":
            return schema.get("enum", [_BLANK.get(schema["type"], _TEXT.get(schema.get("format"), "x"))])[0]
        fields = dict.fromkeys(schema.get("required", ()), ...) | ({} if given is ... else given)
        return {key: self.pad(schema.get("properties", {}).get(key, {}), value) for key, value in fields.items()}

    def judge(self, operation, verb, path, query, body, status, answer):
        """Raises unless both sides keep to the description. The same words are not judged twice."""
        request = MockRequest(HOST, verb.lower(), path, args=query, data=body or None)
        if (asked := (verb, path, str(query), body)) not in self._sound:
            self._api.validate_request(request)
            assert set(query) <= {self.resolve(each)["name"] for each in operation["parameters"]}, query
            if body:
                fields = self.resolve(operation["requestBody"]["content"]["application/json"]["schema"])["properties"]
                assert set(json.loads(body)) <= set(fields), body
        if (said := (operation["operationId"], status, answer)) not in self._sound:
            if str(status) in operation["responses"]:
                self._api.validate_response(request, MockResponse(answer, status_code=status))
            else:
                assert status in ANYWHERE, f"{verb} {path} cannot answer {status}"
        self._sound |= {asked, said}
