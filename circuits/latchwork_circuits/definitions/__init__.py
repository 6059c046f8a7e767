"""From a circuit's JSON to its states: the fields, their checks, and the graph."""
