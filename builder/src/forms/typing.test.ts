import { expect, test } from "vitest";
import { parse } from "../json/parse";
import { inline } from "../json/print";
import { read, show, type TypedField } from "./typing";

const fieldOf = (kind: TypedField["kind"]): TypedField => ({ kind, key: "k", label: "K" });

test.each([
  ["number", "12345678901234567890.50", "12345678901234567890.50"],
  ["number", "1%", '"1%"'],
  ["number", "null", "null"],
  ["code", "404", '"404"'],
  ["template", "$.a", '"$.a"'],
  ["template", "{{ $.a }}", '"{{ $.a }}"'],
  ["template", '{"a":1}', '{"a": 1}'],
] as const)("in a %s field, %s is stored as %s", (kind, typed, stored) => {
  expect(inline(read(fieldOf(kind), typed).value ?? null)).toBe(stored);
});

test("half-typed JSON is held back rather than stored as text", () => {
  expect(read(fieldOf("template"), '{"a": ')).toEqual({
    mistake: "Line 1, column 7: A value belongs here.",
  });
});

test.each(['""', '"12"', '"true"', '"[x"', '"\\"q"', "null", "[1.0]"])(
  "the template %s reads back as itself",
  (text) => {
    const field = fieldOf("template");
    expect(read(field, show(field, parse(text).value)).value).toEqual(parse(text).value);
  },
);
