import type { AuditEntry } from "../api/records";
import { asText } from "../json/print";
import { isObject, type Json } from "../json/value";
import { to } from "../routes";
import { changesIn, inWords, leavesOf, titleOfPath } from "../ui/leaves";
import { dateAndTime, labelFor } from "../ui/words";

const LONGEST_REMARK = 500;
/** These are told in the sentence, or mean nothing to a reader. */
const TOLD = /^(item|item_id|state|from|title|patch|replaced|origin|retry_of|approval_id)$/;

function fieldsOf({ details, data }: AuditEntry): Map<string, Json> {
  return new Map([details, data].flatMap((part) => (isObject(part) ? [...part] : [])));
}

function sentence(act: AuditEntry): string {
  const said = (name: string) => asText(fieldsOf(act).get(name) ?? undefined);
  const what = said("item") || said("item_id") || "the run";
  const call = said("state") ? `${said("state")} of ${what}` : `a call of ${what}`;
  const sentences: Record<string, string> = {
    start: "Started the run",
    retry: "Retried",
    correct: `Corrected ${what}`,
    resend: `Said that ${call} had no effect`,
    result: `Supplied the result of ${call}`,
    "go back": `Took ${what} back to ${said("from")}`,
    "go on": `Let ${what} go on`,
    dismiss: `Dismissed ${what}`,
    approve: `Approved “${said("title") || said("state")}”`,
    reject: `Rejected “${said("title") || said("state")}”`,
    pause: "Paused the run",
    resume: "Continued the run",
    abort: "Aborted the run",
  };
  const known = act.chain && Object.hasOwn(sentences, act.action) && sentences[act.action];
  return known || `${labelFor(act.action)}: ${act.subject}`;
}

function remarks(act: AuditEntry): string[] {
  const fields = fieldsOf(act);
  const patch = fields.get("patch");
  const others = [...fields].filter(([key, it]) => it !== null && !(act.chain && TOLD.test(key)));
  return [
    ...(patch === undefined ? [] : changesIn(patch, fields.get("replaced"))),
    ...others
      .flatMap(([key, value]) => leavesOf(value, [key]))
      .map(({ path, value }) => `${titleOfPath(path)}: ${inWords(value)}`),
  ];
}

interface ActsTableProps {
  label: string;
  acts: AuditEntry[];
  /** Where they are of several runs, each links to its own. */
  linked?: boolean;
}

export function ActsTable({ label, acts, linked }: ActsTableProps) {
  return (
    <table className="list" aria-label={label}>
      <thead>
        <tr>
          <th>What</th>
          <th className="w-medium">Who</th>
          <th className="w-large">When</th>
        </tr>
      </thead>
      <tbody>
        {acts.map((act) => (
          <tr key={act.number}>
            <td className="lead">
              {linked && act.chain ? (
                <a href={to.execution(act.chain, { tab: "history" })}>{sentence(act)}</a>
              ) : (
                sentence(act)
              )}
              <div className="hint">
                {[linked && act.chain && `Run ${act.chain}`, ...remarks(act)]
                  .filter(Boolean)
                  .join(" · ")
                  .slice(0, LONGEST_REMARK)}
              </div>
            </td>
            <td>{act.who}</td>
            <td className="hint">{dateAndTime(act.at)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
