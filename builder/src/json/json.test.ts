import { describe, expect, test } from "vitest";
import { keySetToNull, mergePatch } from "./mergePatch";
import { describeMistake, parse } from "./parse";
import { inline, pretty } from "./print";
import { rewrite } from "./rewrite";
import { Digits, isObject, type Json, same } from "./value";

const read = (text: string) => parse(text).value as Json;

function changedTo(text: string, after: Json): string {
  const { tree, value } = parse(text);
  return tree ? rewrite(text, tree, value, after) : "";
}

describe("reading and writing", () => {
  test.each([
    "123456789012345678901234567890",
    "[0.10000000000000000000001, 1.50, 1E400, -0]",
    '{"b": 1, "2": 2, "1": 3, "__proto__": {"constructor": null}}',
    '"\\ud800 \\u0000"',
  ])("loses nothing of %s", (text) => {
    expect(inline(read(text))).toBe(text);
    expect(inline(read(pretty(read(text))))).toBe(text);
  });

  test.each([
    ['{"a": 1,\n "a": 2}', 'Line 2, column 2: The key "a" is given twice.'],
    ['{"a": 1 "b": 2}', "Line 1, column 9: A comma is missing before this."],
    ["[1] // note", "Line 1, column 5: JSON has no comments."],
    ["", "Line 1, column 1: A value belongs here."],
    ["[".repeat(100_000), "Line 1, column 1: The JSON is nested too deeply."],
  ])("names the place and cause of mistake %#", (text, message) => {
    const { mistake } = parse(text);
    expect(mistake && describeMistake(text, mistake)).toBe(message);
  });
});

describe("rewriting", () => {
  const text = '{\n\t"a" : {"x":1.50,  "y":"\\u00e9"},\n\n\t"b": [ 1, 2 ]\n}\n';

  test.each([
    ["a changed value", '{"a": {"x": 2, "y": "é"}, "b": [1, 2]}', text.replace("1.50", "2")],
    ["a renamed key", '{"c": {"x": 1.50, "y": "é"}, "b": [1, 2]}', text.replace('"a"', '"c"')],
    ["a removed key", '{"b": [1, 2]}', '{\n\t"b": [ 1, 2 ]\n}\n'],
    [
      "a longer list",
      '{"a": {"x": 1.50, "y": "é"}, "b": [1, 2, 3]}',
      text.replace("2 ]", "2, 3 ]"),
    ],
  ])("touches only the bytes of %s", (_, after, expected) => {
    expect(changedTo(text, read(after))).toBe(expected);
  });

  test("always spells the new value, whatever the old one was", () => {
    let seed = 1;
    const below = (limit: number) => (seed = (seed * 48271) % 2147483647) % limit;
    function random(depth: number): Json {
      const children = () => Array.from({ length: below(4) }, () => random(depth - 1));
      const kind = below(depth ? 8 : 3);
      if (kind < 3) return [null, "a", new Digits(`${below(3)}.0`)][kind] ?? null;
      if (kind < 5) return children();
      return new Map(
        children().map((child) => [["", "1", "a", "__proto__"][below(4)] ?? "", child]),
      );
    }
    for (let turn = 0; turn < 3000; turn++) {
      const [before, after] = [random(3), random(3)];
      const written = changedTo(turn % 2 ? pretty(before) : inline(before), after);
      expect(same(read(written), after), written).toBe(true);
    }
  });
});

describe("a merge patch", () => {
  test("holds only what changed, and null for what went", () => {
    const patch = mergePatch(
      read('{"a": {"b": 1, "c": 2}, "d": [1], "e": 0}'),
      read('{"a": {"c": 2, "b": 5}, "d": [1]}'),
    );
    expect(isObject(patch) && inline(patch)).toBe('{"e": null, "a": {"b": 5}}');
  });

  test("is not needed when only the order of keys changed", () => {
    expect(mergePatch(read('{"a": 1, "b": 2}'), read('{"b": 2, "a": 1}'))).toBeUndefined();
  });

  test("is known not to be able to set a null", () => {
    expect(
      keySetToNull(read('{"a": null, "b": {"c": 1}}'), read('{"a": null, "b": {"c": null}}')),
    ).toBe("c");
  });
});
