import { useState } from "react";
import { stateNames, typeOf } from "../circuit/document";
import { useForm } from "../forms/context";
import { SearchBox } from "../ui/Filter";
import { StateIcon } from "../ui/StateIcon";

const STATES_WORTH_A_SEARCH = 10;
const MOST_FOUND = 8;

export function FindState({ onSelect }: { onSelect: (name: string) => void }) {
  const { circuit } = useForm();
  const [search, setSearch] = useState("");
  const names = stateNames(circuit);
  if (names.length < STATES_WORTH_A_SEARCH) return null;
  const found = names.filter((name) => search && name.toLowerCase().includes(search.toLowerCase()));
  return (
    <div className="finder">
      <SearchBox
        label="Find a state"
        placeholder="Find a state…"
        value={search}
        onChange={setSearch}
      />
      {found.slice(0, MOST_FOUND).map((name) => (
        <button key={name} className="state-choice" onClick={() => onSelect(name)}>
          <StateIcon type={typeOf(circuit.get(name))} />
          <span className="clip">{name}</span>
        </button>
      ))}
      {search && !found.length && <p className="hint padded">No state has that in its name.</p>}
    </div>
  );
}
