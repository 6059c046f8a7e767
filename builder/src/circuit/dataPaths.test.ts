import { expect, test } from "vitest";
import { parse } from "../json/parse";
import { continuations, pathBeingTyped } from "./dataPaths";

const data = parse(`{"id": 1, "idle": true, "it's": {"a-b": 2}, "rows": [{"n": 1}]}`).value;

test.each([
  ["$.", ["$.id", "$.idle", "$['it\\'s']", "$.rows"]],
  ["Dear {{ upper($.ID", ["$.id", "$.idle"]],
  ["$.id", ["$.idle"]],
  ["$['it\\'s'].", ["$['it\\'s']['a-b']"]],
  ["$.rows.", ["$.rows[0].n", "$.rows[*].n"]],
  ["$.rows[*].", ["$.rows[*].n"]],
  ["$.absent.", []],
  ["$$.", []],
  ["It costs $5.", []],
])("after %s come %j", (text, expected) => {
  const typed = pathBeingTyped(text);
  const offered = typed ? continuations(data, typed.done, typed.begun) : [];
  expect(offered.map(({ path }) => path)).toEqual(expected);
});
