import { expect, test } from "vitest";
import { parse } from "../json/parse";
import { inline } from "../json/print";
import { type Circuit, setField } from "./document";
import * as edits from "./edits";
import { allLinks, START, startOf } from "./links";
import { problemPath, rangeOf } from "./problems";

const circuitOf = (states: object) => parse(JSON.stringify(states)).value as Circuit;
const linksIn = (circuit: Circuit) =>
  [
    `>${startOf(circuit)}`,
    ...allLinks(circuit).map(({ from, target }) => `${from}>${target}`),
  ].join(" ");
const after = (from: string) => ({ from, path: ["next"] });

const line = circuitOf({
  A: { type: "pass", next: "B" },
  B: { type: "pass", next: "C" },
  C: { type: "pass", next: "End" },
});
const forked = circuitOf({
  P: {
    type: "parallel",
    paths: [
      { name: "x", root: "X" },
      { name: "y", root: "Y" },
    ],
    next: "J",
  },
  X: { type: "pass", next: "J" },
  Y: { type: "pass", next: "Done" },
  J: { type: "pass", next: "Done" },
  Done: { type: "success" },
});

test("a rename follows every kind of reference in either spelling, and leaves data alone", () => {
  const states = (name: string) => ({
    B: { type: "branch", branches: [{ condition: "$.Old", next: name }], next: name },
    P: {
      type: "parallel",
      paths: [{ name: "Old", root: name }],
      onError: [{ fallback: { next: name } }],
    },
    [name]: { type: "pass", result: { next: "Old" }, unknown: 1 },
    Last: { type: "failure", retryFrom: name },
  });
  expect(inline(edits.renameState(circuitOf(states("Old")), "Old", "__proto__"))).toBe(
    inline(circuitOf(states("__proto__"))),
  );
});

test("a field is set in the spelling that it has", () => {
  const before = circuitOf({ A: { functionId: "f", parameter: 1 } });
  const changed = setField(
    setField(before, "A", ["function_id"], "g"),
    "A",
    ["parameters"],
    undefined,
  );
  expect(inline(changed)).toBe('{"A": {"functionId": "g"}}');
});

test("settings stand first, and go when they are empty", () => {
  const described = setField(line, "$circuit", ["description"], "d");
  expect([...described.keys()][0]).toBe("$circuit");
  expect(inline(setField(described, "$circuit", ["description"], undefined))).toBe(inline(line));
});

test("reserved, blank and taken names are refused", () => {
  expect(["End", "$x", " ", "A", "D"].map((name) => !!edits.nameProblem(line, name))).toEqual([
    true,
    true,
    true,
    true,
    false,
  ]);
});

test("a new state goes into the link that it is dropped on", () => {
  expect(linksIn(edits.addNewState(line, "wait", after("A")).circuit)).toBe(
    ">A A>Wait Wait>B B>C C>End",
  );
  expect(linksIn(edits.addNewState(line, "wait", START).circuit)).toBe(
    ">Wait A>B B>C C>End Wait>A",
  );
});

test("a loose state or a loop does not unsettle an unmarked start", () => {
  expect(startOf(edits.addNewState(line, "wait").circuit)).toBe("A");
  expect(startOf(edits.connect(line, after("C"), "A"))).toBe("A");
});

test("deleting a state closes the gap, also at the start", () => {
  expect(linksIn(edits.removeState(line, "B"))).toBe(">A A>C C>End");
  expect(linksIn(edits.removeState(line, "A"))).toBe(">B B>C C>End");
});

test("deleting a fallback's target or a failure leaves a loose link, not a way to success", () => {
  const guarded = circuitOf({
    Pay: { type: "function", next: "End", on_error: [{ fallback: { next: "Refund" } }] },
    Refund: { type: "function", next: "Fail" },
    Fail: { type: "failure" },
  });
  expect(linksIn(edits.removeState(guarded, "Refund"))).toBe(">Pay Pay>End Pay>Refund");
  expect(linksIn(edits.removeState(guarded, "Fail"))).toBe(">Pay Pay>End Pay>Refund Refund>Fail");
});

test("a state can be moved to any link", () => {
  expect(linksIn(edits.moveState(line, "A", after("B")))).toBe(">B A>C B>A C>End");
  expect(linksIn(edits.moveState(line, "C", START))).toBe(">C A>B B>End C>A");
  expect(edits.moveState(forked, "P", after("X"))).toBe(forked);
});

test("paths still join after a state is put behind their parallel", () => {
  const links = linksIn(edits.addNewState(forked, "wait", after("P")).circuit);
  expect(links).toBe(">P P>X P>Y P>Wait Wait>J X>Wait Y>Done J>Done");
});

test("a parallel is deleted with its paths, but not with an ending that others share", () => {
  expect([...edits.removeState(forked, "P").keys()]).toEqual(["J", "Done"]);
});

test("a copy of a parallel shares no path with it", () => {
  const links = linksIn(edits.duplicateState(forked, "P").circuit);
  expect(links).toContain("P>P copy P copy>End P copy>End P copy>J X>P copy");
});

test("cutting a fallback keeps its handler's retry", () => {
  const before = circuitOf({
    A: { type: "function", start: true, on_error: [{ retry: {}, fallback: { next: "A" } }] },
  });
  const cut = edits.disconnect(before, { from: "A", path: ["on_error", 0, "fallback", "next"] });
  expect(inline(cut)).toContain('"on_error": [{"retry": {}}]');
});

test.each([
  ["on_error[0].retry.delay", '"delay": -1'],
  ["function_id", '"A.b"'],
  ["on_error[0].retry", '"retry"'],
])("a problem with %s is marked at %s", (field, marked) => {
  const text = '{"A.b": {"onError": [{"retry": {"delay": -1}}]}}';
  const { tree } = parse(text);
  const range = tree && rangeOf(tree, problemPath({ state: "A.b", field }));
  expect(text.slice(range?.from, range?.to)).toBe(marked);
});
