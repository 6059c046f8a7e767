/** Places one region's boxes in layers, top to bottom, and routes its arrows between them. */
import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel } from "@dagrejs/dagre";
import type { Arrow, Box, Point, Scene } from "./scene";

export type LooseBox = Omit<Box, "x" | "y">;
export type LooseArrow = Omit<Arrow, "points" | "middle">;

const LABEL_HEIGHT = 24;
const PLAIN_HEIGHT = 4;
const PORT_GAP = 26;

export function labelWidth({ link }: Pick<Arrow, "link">): number {
  if (!["condition", "default", "fallback"].includes(link.kind)) return 0;
  const letters = link.label.length || 12;
  return Math.min(230, Math.ceil(letters * 6.7) + (link.kind === "default" ? 18 : 40));
}

export function arrange(looseBoxes: LooseBox[], looseArrows: LooseArrow[]): Scene {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  const forks = looseArrows.some(labelWidth);
  graph.setGraph({ nodesep: 32, edgesep: 24, ranksep: forks ? 48 : 40 });
  for (const { id, width, height } of looseBoxes) graph.setNode(id, { width, height });
  for (const arrow of looseArrows) {
    // The room on both sides of a label is for the arrow's buttons.
    const width = labelWidth(arrow) ? labelWidth(arrow) + 36 : 20;
    const height = labelWidth(arrow) ? LABEL_HEIGHT : PLAIN_HEIGHT;
    const weight = arrow.link.kind === "fallback" ? 1 : 4;
    graph.setEdge(arrow.source, arrow.target, { width, height, weight, labelpos: "c" }, arrow.id);
  }
  layout(graph, { useDynamic: false });
  const edgeOf = (arrow: LooseArrow) => graph.edge(arrow.source, arrow.target, arrow.id);

  // Everything in a layer shares one centre line. Arrows run straight through a layer and bend
  // only in the gaps, so that none cuts across a tall neighbour.
  const thickness = new Map<number, number>();
  for (const { y = 0, height = 0 } of [
    ...looseBoxes.map((box) => graph.node(box.id)),
    ...looseArrows.map(edgeOf),
  ]) {
    thickness.set(y, Math.max(thickness.get(y) ?? 0, height));
  }
  const half = (y: number) => (thickness.get(y) ?? 0) / 2;

  const boxes = new Map<string, Box & { floor: number }>();
  for (const box of looseBoxes) {
    const { x = 0, y = 0 } = graph.node(box.id);
    boxes.set(box.id, { ...box, x: x - box.width / 2, y: y - half(y), floor: y + half(y) });
  }

  const sides = new Map<string, { toward: number; box: Box; points: Point[] }[]>();
  /** Where an arrow meets a box, from the box outwards. `spread` settles its x. */
  function port(id: string, toward: Point): Point[] {
    const box = boxes.get(id);
    if (!box) return [];
    const below = toward.y > box.y;
    const points = (below ? [box.y + box.height, box.floor] : [box.y]).map((y) => ({ x: 0, y }));
    const side = `${below} ${id}`;
    sides.set(side, [...(sides.get(side) ?? []), { toward: toward.x, box, points }]);
    return points;
  }

  const arrows = looseArrows.map((arrow): Arrow => {
    const { points = [], x = 0, y = 0 } = edgeOf(arrow);
    const middle = { x, y };
    const stops = points.slice(1, -1);
    const direction = Math.sign((points.at(-1)?.y ?? 0) - (points[0]?.y ?? 0));
    const through = stops.flatMap((stop) =>
      [-direction, direction].map((side) => ({ x: stop.x, y: stop.y + side * half(stop.y) })),
    );
    const leaving = port(arrow.source, stops[0] ?? middle);
    const arriving = port(arrow.target, stops.at(-1) ?? middle).toReversed();
    return { ...arrow, middle, points: [...leaving, ...through, ...arriving] };
  });

  for (const ports of sides.values()) spread(ports);
  const { width = 0, height = 0 } = graph.graph();
  return { boxes: [...boxes.values()], arrows, width, height };
}

/** Gives the arrows on one side of a box a place each, in an order that does not cross them. */
function spread(ports: { toward: number; box: Box; points: Point[] }[]): void {
  ports.sort((a, b) => a.toward - b.toward);
  for (const [index, { box, points }] of ports.entries()) {
    const gap = Math.min(PORT_GAP, (box.width - 24) / ports.length);
    const x = box.x + box.width / 2 + (index - (ports.length - 1) / 2) * gap;
    for (const point of points) point.x = x;
  }
}
