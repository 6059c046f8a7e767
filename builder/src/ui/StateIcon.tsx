import {
  ArrowDownToDot,
  CircleQuestionMark,
  Columns3,
  Flag,
  Globe,
  Hourglass,
  Layers,
  OctagonX,
  Split,
  SquareFunction,
  Workflow,
} from "lucide-react";
import { isStateType } from "../circuit/catalogue";

const ICONS = {
  function: SquareFunction,
  webhook: Globe,
  circuit: Workflow,
  batch: Layers,
  branch: Split,
  parallel: Columns3,
  wait: Hourglass,
  pass: ArrowDownToDot,
  success: Flag,
  failure: OctagonX,
};

export function StateIcon({ type }: { type: string }) {
  const Icon = isStateType(type) ? ICONS[type] : CircleQuestionMark;
  return (
    <span className="state-icon" data-type={type}>
      <Icon />
    </span>
  );
}
