import pytest

from tests.language.circuits import error_of, evaluate

NOON, ALSO_NOON = "'2027-06-01T12:00:00Z'", "'2027-06-01T14:00+02:00'"
LATER = "'2027-06-01T08:30:00-04:00'"


@pytest.mark.parametrize(
    "expression",
    [
        "'0' != 0",
        "0 == ' 0.00'",
        "'0,00' != 0",
        "'1,000' == 1000",
        "'0.00' != '0'",
        "'9' > '10'",
        "'-1' < '-2'",
        "'9,50' >= '1.200'",
        "'$999.00' > '$1,234.50'",
        "'1.0' <= '1'",
        "max(['9.00', '100.00'])",
        "max(['', '9', '10'])",
        "min('9', '10')",
        "'1' in [1, 2]",
        "2 in ['1', '2']",
        "'2.0' in ['1', '2']",
        "'true' == true",
        "false != 'FALSE'",
        "'yes' == true",
        "'TRUE' == 'true'",
        "'1' in [true]",
        "true in ['True']",
        "[1, ['2']] == [1, [2]]",
        "['1'] in [[1]]",
    ],
)
def test_an_answer_that_depends_on_how_text_is_read_is_refused(expression):
    error = error_of(f"{{{{ {expression} }}}}")
    assert error.code == "WRONG_TYPE"
    assert "number(" in error.message


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'5' != 0", True),
        ("'' == 0", False),
        ("'n/a' == false", False),
        ("'false' == true", False),
        ("'0' == null", False),
        ("'2' > '1'", True),
        ("'E9' > 'E10'", True),
        ("'2027-02' < '2027-10'", True),
        ("'3' in [1, 2]", False),
        ("'1' in [1, '1']", True),
        ("['1', 2] == [1, 3]", False),
        ("max(['9', '10', '95'])", "95"),
        ("number('0.00') == 0", True),
        ("string('007') == '7'", False),
        ("string('007') in ['7']", False),
        ("'9' > string('10')", True),
        (f"{NOON} == {ALSO_NOON}", True),
        (f"[{NOON}] != [{ALSO_NOON}]", False),
        (f"{NOON} in ['', {ALSO_NOON}]", True),
        (f"{ALSO_NOON} < {LATER}", True),
        (f"max('', {ALSO_NOON}, {LATER})", LATER.strip("'")),
        (f"min({LATER}, {ALSO_NOON})", ALSO_NOON.strip("'")),
        (f"{NOON} < '2027-06-01T12:00:00.5Z'", True),
        (f"{NOON} < '2027-06-01T12:00:00.000000001Z'", True),
    ],
)
def test_an_answer_that_is_the_same_either_way_is_given(expression, expected):
    assert evaluate(f"{{{{ {expression} }}}}") == expected


def test_each_list_is_searched_for_its_own_members():
    assert evaluate("{{ '7' in $ }}", ["8"]) is False
    assert error_of("{{ '7' in $ }}", ["07"]).code == "WRONG_TYPE"
