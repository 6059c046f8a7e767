import { expect, test } from "vitest";
import type { Schema } from "../circuit/schema";
import { suggest } from "./suggestions";

const when = (type: string, properties: Schema["properties"]): Schema => ({
  if: { properties: { type: { const: type } } },
  then: { properties: { type: { const: type }, next: { "x-names": "links" }, ...properties } },
});
const schema: Schema = {
  additionalProperties: { $ref: "#/$defs/State" },
  $defs: {
    State: {
      allOf: [
        when("wait", { duration: {}, until: {} }),
        when("pass", { result: {}, resultPath: { doNotSuggest: true } }),
      ],
    },
  },
};

test.each([
  ['{"A": {"type": "pass", "|"}}', ["next", "result"]],
  ['{"A": {"|" "until": {"a": 1, "b": 2}, "type": "wait", "next": "End"}}', ["duration"]],
  ['{"A": {"type": "|"}}', ["wait", "pass"]],
  ['{"$circuit": {}, "A": {"type": "pass", "next": "|"}, "B": {}}', ["A", "B", "End"]],
  ['{"A": {"type": "pass", "result": {"next": "|"}}}', []],
])("at the bar in %s, it offers %j", (marked, expected) => {
  const offered = suggest(marked.replace("|", ""), marked.indexOf("|"), schema);
  expect(offered.map(({ text }) => JSON.parse(text))).toEqual(expected);
});
