import { Search } from "lucide-react";

interface FilterProps {
  label: string;
  value: string | undefined;
  options: [value: string, title: string][];
  onChange: (value: string | undefined) => void;
}

export function Filter({ label, value = "", options, onChange }: FilterProps) {
  const unlisted = value && !options.some(([option]) => option === value);
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(e) => onChange(e.target.value || undefined)}
    >
      <option value="">Any {label.toLowerCase()}</option>
      {unlisted && <option>{value}</option>}
      {options.map(([option, title]) => (
        <option key={option} value={option}>
          {title}
        </option>
      ))}
    </select>
  );
}

interface SearchBoxProps {
  label: string;
  placeholder: string;
  value: string;
  onChange: (value: string) => void;
}

export function SearchBox({ label, onChange, ...rest }: SearchBoxProps) {
  return (
    <label className="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        onChange={(e) => onChange(e.target.value)}
        {...rest}
      />
    </label>
  );
}
