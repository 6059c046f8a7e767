import type { Held, Stopped } from "../../api/records";
import { Choices } from "../../ui/controls";
import type { AnswerProps } from "./Results";

interface WaysProps extends AnswerProps {
  held: Held[];
  subjects: Stopped[];
}

/** Where work that may have been taken back should go on. The plan offers the choices. */
export function Ways({ held, subjects, answers, onChange }: WaysProps) {
  const ids = new Set(subjects.map(({ item_id }) => item_id));
  return held
    .filter(({ reason, item_id }) => reason === "taken_back" && ids.has(item_id))
    .map(({ item, item_id, state, choices }, index) => (
      <div key={index} className="question">
        <Choices
          label={`${item ?? "The run"} ended at ${state} after more work was done. Which is true?`}
          options={choices.map(({ when }, at) => [
            at,
            `${when.replace(/^If (.)/, (_, first) => first.toUpperCase())}.`,
          ])}
          value={choices.findIndex(({ correction }) => correction === answers.ways.get(item_id))}
          onChange={(at) =>
            onChange({ ways: new Map(answers.ways).set(item_id, choices[at]?.correction ?? null) })
          }
        />
      </div>
    ));
}
