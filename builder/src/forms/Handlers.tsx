import { END } from "../circuit/document";
import { asList, object, type Path } from "../json/value";
import { Checkbox } from "../ui/controls";
import { useForm } from "./context";
import { FALLBACK, HANDLER, RETRY } from "./fields";
import { Rows } from "./groups";
import { Fields, Target } from "./inputs";

/** The `on_error` list of a state, or of the bind at `at`, whose handlers can only retry. */
export function Handlers({ at = [] }: { at?: Path }) {
  const form = useForm();
  const path = [...at, "on_error"];
  const add = () => {
    const handler = object({ error_type: "any", retry: object({}) });
    form.set(path, [...asList(form.get(...path)), handler]);
  };
  return (
    <Rows path={path} noun="Handler" onAdd={add}>
      {(row) => {
        const [retry, fallback] = [[...row, "retry"], [...row, "fallback"]]; // prettier-ignore
        return (
          <>
            <Fields fields={HANDLER} at={row} />
            <Checkbox
              checked={!!form.get(...retry)}
              onChange={(on) => form.set(retry, on ? object({}) : undefined)}
            >
              Retry
            </Checkbox>
            {form.get(...retry) && (
              <div className="pairs">
                <Fields fields={RETRY} at={retry} />
              </div>
            )}
            {!at.length && (
              <Checkbox
                checked={!!form.get(...fallback)}
                onChange={(on) => form.set(fallback, on ? object({ next: END }) : undefined)}
              >
                Fall back to another state
              </Checkbox>
            )}
            {!at.length && form.get(...fallback) && (
              <>
                <Target label="Fallback State" path={[...fallback, "next"]} />
                <Fields fields={FALLBACK} at={fallback} />
              </>
            )}
          </>
        );
      }}
    </Rows>
  );
}
