/** Finds the form field and the stretch of text that a problem is about. */
import type { Node } from "jsonc-parser";
import type { Problem } from "../api/records";
import type { Path } from "../json/value";
import { spellings } from "./document";

/** `on_error[0].retry.delay` as steps, beginning with the state or `$circuit`. */
export function problemPath({ state, field }: Pick<Problem, "state" | "field">): Path {
  const steps = [...(field ?? "").matchAll(/\[(\d+)\]|([^.[\]]+)/g)].map(([, index, key]) =>
    index === undefined ? (key ?? "") : Number(index),
  );
  return state === null ? steps : [state, ...steps];
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every(
    (step, i) => step === path[i] || (i > 0 && spellings(`${step}`).includes(`${path[i]}`)),
  );
}

/** The text of a field, or the name of the nearest thing around it that exists. */
export function rangeOf(tree: Node, path: Path): { from: number; to: number } {
  const range = ({ offset, length }: Node) => ({ from: offset, to: offset + length });
  let node = tree;
  for (const [depth, step] of path.entries()) {
    const keys = depth ? spellings(`${step}`) : [step];
    const child =
      node.type === "array"
        ? node.children?.[Number(step)]
        : node.children?.find((each) => keys.includes(each.children?.[0]?.value))?.children?.[1];
    if (!child) break;
    node = child;
  }
  const property = node.parent?.type === "property" ? node.parent : undefined;
  if (!node.children) return range(property ?? node);
  return range(property?.children?.[0] ?? { ...node, length: 1 });
}
