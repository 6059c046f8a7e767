import { expect, test } from "vitest";
import { parse } from "../json/parse";
import { inline } from "../json/print";
import { object } from "../json/value";
import type { Circuit } from "./document";
import { Shelf } from "./shelf";

const TEXT = '{"A": {"functionId": "f", "type": "function", "atMostOnce": true, "next": "End"}}';
const circuit = parse(TEXT).value as Circuit;
const variant = (type: string, ...keys: string[]) => ({
  name: type,
  keys: ["type", ...keys],
  blank: object({ type }),
});

test("a field that comes back has its old spelling and place", () => {
  const shelf = new Shelf();
  const cleared = shelf.set(circuit, "A", ["function_id"], undefined);
  expect(inline(shelf.set(cleared, "A", ["function_id"], "f"))).toBe(TEXT);
});

test("a variant keeps the fields that it shares, and gets back those that it had", () => {
  const shelf = new Shelf();
  const call = variant("function", "function_id", "at_most_once");
  const [hook, sub] = [variant("webhook", "at_most_once"), variant("circuit")];
  const hooked = shelf.turn(circuit, "A", [], call, hook, ["at_most_once"]);
  expect(inline(hooked)).toBe('{"A": {"type": "webhook", "atMostOnce": true, "next": "End"}}');
  const last = shelf.turn(shelf.turn(hooked, "A", [], hook, sub), "A", [], sub, call);
  expect(inline(last)).toBe(TEXT);
});
