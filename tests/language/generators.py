"""Random values, paths, expressions and circuits, each beside a plain account of its meaning."""

import json
from fractions import Fraction

KEYS = ["a", "b", "é", "007", "a b", "where", "*", "it's", "\\"]
SCALARS = [None, True, False, 0, 1, -2, 1.0, 2.5, "", "1", "a"]
ABSENT = object()


def value(random, depth=3):
    roll = random.random()
    if depth == 0 or roll < 0.2:
        return random.choice(SCALARS)
    if roll < 0.6:
        return [value(random, depth - 1) for _ in range(random.randrange(5))]
    return {key: value(random, depth - 1) for key in random.sample(KEYS, random.randrange(8))}


def children(node):
    return [*node.values()] if isinstance(node, dict) else node if isinstance(node, list) else []


def descendants(node):
    return [node, *(inner for child in children(node) for inner in descendants(child))]


def member(node, step):
    if isinstance(node, dict):
        return [node[step]] if step in node else []
    fits = isinstance(node, list) and isinstance(step, int) and -len(node) <= step < len(node)
    return [node[step]] if fits else []


def _compare(symbol, left, right):
    is_number = [type(side) in (int, float) for side in (left, right)]
    same = left == right and (all(is_number) or type(left) is type(right))
    ordered = all(is_number) or type(left) is type(right) is str
    less, more = ordered and left < right, ordered and left > right
    answers = {"==": same, "!=": not same, "<": less, ">": more}
    return answers.get(symbol, same or answers.get(symbol[0]))


def _filter(random, depth=2):
    """The text of a filter, and a test of one child."""
    roll = random.random()
    if depth and roll < 0.3:
        (one, first), (other, second) = _filter(random, depth - 1), _filter(random, depth - 1)
        if roll < 0.15:
            return f"({one}) && !({other})", lambda node: first(node) and not second(node)
        return f"{one} || {other}", lambda node: first(node) or second(node)
    key = random.choice([None, *KEYS])
    text = "@" if key is None else f"@[{json.dumps(key)}]"

    def read(node):
        return node if key is None else [*member(node, key), ABSENT][0]

    if roll < 0.45:
        return text, lambda node: read(node) is not ABSENT
    symbol, constant = random.choice(["==", "!=", "<", "<=", ">", ">="]), random.choice(SCALARS)
    if roll < 0.7:
        return f"{json.dumps(constant)}{symbol}{text}", lambda n: _compare(
            symbol, constant, read(n)
        )
    return f"{text} {symbol} {json.dumps(constant)}", lambda n: _compare(symbol, read(n), constant)


def selector(random):
    """Its text, its matches in one value, and whether it names one place."""
    roll = random.random()
    if roll < 0.45:
        step = random.choice([*KEYS, 0, 1, -1])
        return json.dumps(step), lambda node: member(node, step), True
    if roll < 0.6:
        return "*", children, False
    if roll < 0.75:
        bounds = [*random.choices([None, 0, 1, -1, 9], k=2), random.choice([None, 2, -1])]
        text = ":".join("" if bound is None else str(bound) for bound in bounds)
        return text, lambda node: node[slice(*bounds)] if isinstance(node, list) else [], False
    text, test = _filter(random)
    return f"?{text}", lambda node: [child for child in children(node) if test(child)], False


def path(random, data):
    """A path, and what it gives in the data, or ABSENT."""
    text, found, plain, absent = "$", [data], True, False
    for _ in range(random.randrange(4)):
        parts = [selector(random) for _ in range(random.choice([1, 1, 1, 3]))]
        descends = random.random() < 0.2
        text += ".." * descends + f"[{', '.join(part[0] for part in parts)}]"
        if descends:
            found = [inner for node in found for inner in descendants(node)]
        found = [match for node in found for part in parts for match in part[1](node)]
        plain = plain and not descends and len(parts) == 1 and parts[0][2]
        absent = absent or (plain and not found)
    return text, ABSENT if absent else found[0] if plain else found


def arithmetic(random, depth=4):
    """Text with no more parentheses than it needs, its value, and how tightly it binds."""
    if depth == 0 or random.random() < 0.2:
        text = random.choice(["0.1", "19.99", "3", "7", "1e21", "9007199254740993", "2.5e-20"])
        return (
            (f"-{text}", -Fraction(text), 3) if random.random() < 0.2 else (text, Fraction(text), 3)
        )
    symbol = random.choice("+-*%/")
    binding = 1 if symbol in "+-" else 2
    one, left, left_binding = arithmetic(random, depth - 1)
    other, right, right_binding = arithmetic(random, depth - 1)
    if symbol == "/" or (symbol == "%" and not right):
        other, right, right_binding = "8", Fraction(8), 3
    one = f"({one})" if left_binding < binding else one
    other = f"({other})" if right_binding <= binding else other
    if symbol == "/":
        result = _to_34_digits(left / right) if (left / right).denominator > 1 else left / right
    elif symbol == "%":
        result = left - right * int(left / right)
    else:
        result = {"+": left + right, "-": left - right, "*": left * right}[symbol]
    return f"{one} {symbol} {other}", result, binding


def _to_34_digits(number):
    size = len(str(abs(number.numerator) * 10**1000 // number.denominator)) - 1000
    return round(number, 34 - size)


PIECES = [
    *"$@.,:[]()?*'\"\\!-+/%<> {}é0",
    *["$.a", "$$.", "@.a", "..", "[?", "[0]", "==", "&&", "||", " in ", "{{", "}}", ".size()"],
    *["1e3999", "0.5", "true", "null", "'a'", r"\u", r"\ud800", "9" * 30, "item", "\x00"],
]
FUNCTIONS = {
    **dict.fromkeys(["sum", "min", "max", "number", "string", "lower", "trim", "exists"], 1),
    **dict.fromkeys(["round", "split", "join", "matches", "at", "format_time", "default"], 2),
    "if": 3,
}
OPERANDS = [
    *["$", "$.a", "$[0]", "$..a", "$.size()", "0", "-1", "2.5", "1e3999", "1e-3999", "true", "[]"],
    *["null", "''", "'a('", "'UTC'", "'Europe'", "'%Y%'", "'%s'", r"'\u0000'", "'1e5'", "'[[a'"],
    *["'0001-01-01T00:00+10:00'", "'9999-12-31T23:59'", "'America/Adak'", "'%c%Z%z'"],
]


def expression(random, depth=3):
    """Well formed, with no care for types."""
    roll = random.random()
    if depth == 0 or roll < 0.3:
        return random.choice(OPERANDS)
    parts = [expression(random, depth - 1) for _ in range(3)]
    if roll < 0.65:
        name = random.choice([*FUNCTIONS])
        return f"{name}({', '.join(parts[: FUNCTIONS[name]])})"
    if roll < 0.75:
        return random.choice(["[{}, {}]", "!{}", "-{}", "$[?@ == {}]"]).format(*parts)
    symbol = random.choice([*"+-*/%<", "==", ">=", "in", "&&", "||"])
    return f"({parts[0]} {symbol} {parts[1]})"


def garble(random, text):
    for _ in range(random.randrange(3)):
        at = random.randrange(len(text) + 1)
        text = text[:at] + random.choice(["", *PIECES]) + text[at + random.randrange(3) :]
    return text


def graph(random):
    """States of good form, joined at random."""
    names = [f"S{number}" for number in range(random.randint(1, 7))]

    def state(number):
        def target():
            return random.choice([*names, *names[number + 1 : number + 2] * 9, "End", "End"])

        fields = {"next": target()}
        match random.randrange(7):
            case 0:
                return {"type": random.choice(["success", "failure"])}
            case 1 | 2:
                fields |= {"type": "branch", "branches": [{"condition": "$", "next": target()}]}
            case 3:
                paths = [{"name": name, "root": target()} for name in "ab"[: random.randint(1, 2)]]
                fields |= {"type": "parallel", "paths": paths}
            case 4:
                handlers = [{"fallback": {"next": target()}}]
                fields |= {"type": "function", "function_id": "f", "on_error": handlers}
        return {"type": "pass", **fields}

    return {name: state(number) | {"start": not number} for number, name in enumerate(names)}


def is_sound(document):
    """The rules for a graph, by brute force."""
    owners = {}

    def exits(state):
        fallbacks = [handler["fallback"] for handler in state.get("on_error", [])]
        return [part.get("next", "End") for part in [state, *state.get("branches", []), *fallbacks]]

    def reach(name, join):
        found = [name]
        for here in found:
            found += {*exits(document[here])} - {*found, join, "End"}
        return found

    def claim(root, join, line):
        for name in reach(root, join):
            state = document[name]
            if owners.setdefault(name, line) != line and "next" in state:
                return False
            if not any({"End", join} & {*exits(document[n])} for n in reach(name, join)):
                return False
            for part in state.get("paths", []):
                if part["root"] in ("End", state["next"]):
                    return False
                if not claim(part["root"], state["next"], (*line, name, part["name"])):
                    return False
        return True

    return claim("S0", "End", ()) and owners.keys() == document.keys()
