import { Archive, RotateCw, Wrench } from "lucide-react";
import { useState } from "react";
import type { Execution } from "../../api/records";
import { DismissDialog } from "./DismissDialog";
import { RepairDialog } from "./RepairDialog";
import { MOST_CORRECTED, type Repair } from "./repairs";

interface RepairButtonsProps {
  execution: Execution;
  itemIds: string[];
  /** The name of the one item. */
  name?: string;
  /** The one item has a call in doubt. */
  inDoubt?: boolean;
  onDone?: () => void;
}

export function RepairButtons({ execution, itemIds, name, inDoubt, onDone }: RepairButtonsProps) {
  const [opened, setOpened] = useState<Repair["kind"] | "dismiss">();
  const shared = { execution, onDone, onClose: () => setOpened(undefined) };
  const tooMany = itemIds.length > MOST_CORRECTED;
  return (
    <div className="actions wrapping">
      <button onClick={() => setOpened("retry")}>
        <RotateCw />
        {inDoubt ? "Say what happened" : "Retry"}
      </button>
      <button
        disabled={tooMany}
        title={tooMany ? `Up to ${MOST_CORRECTED} items can be corrected together.` : undefined}
        onClick={() => setOpened("correct")}
      >
        <Wrench />
        Correct
      </button>
      <button onClick={() => setOpened("dismiss")}>
        <Archive />
        Dismiss
      </button>
      {name !== undefined && !inDoubt && (
        <button className="link" onClick={() => setOpened("supply")}>
          Supply a result
        </button>
      )}
      {opened === "dismiss" ? (
        <DismissDialog {...shared} itemIds={itemIds} name={name} />
      ) : (
        opened && <RepairDialog {...shared} repair={{ kind: opened, itemIds, name }} />
      )}
    </div>
  );
}
