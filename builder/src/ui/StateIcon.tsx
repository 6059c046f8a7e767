import {
  ArrowDownToDot,
  CircleQuestionMark,
  Columns3,
  Flag,
  Globe,
  Hourglass,
  Layers,
  OctagonX,
  RadioTower,
  Send,
  Split,
  SquareFunction,
  UserCheck,
  Workflow,
} from "lucide-react";

const ICONS = {
  function: SquareFunction,
  webhook: Globe,
  circuit: Workflow,
  batch: Layers,
  approval: UserCheck,
  notify: Send,
  event: RadioTower,
  branch: Split,
  parallel: Columns3,
  wait: Hourglass,
  pass: ArrowDownToDot,
  success: Flag,
  failure: OctagonX,
};

export function StateIcon({ type }: { type: string }) {
  const Icon = Object.hasOwn(ICONS, type) ? ICONS[type as keyof typeof ICONS] : CircleQuestionMark;
  return (
    <span className="state-icon" data-type={type}>
      <Icon />
    </span>
  );
}
