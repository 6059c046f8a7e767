"""A stand-in's failed assertion is the test's failure, not the circuit's."""

import pytest

from latchwork import testing

CATCH_ALL = [{"error_type": "any", "fallback": {"next": "End"}}]
PAY = {"Pay": {"type": "function", "function_id": "pay", "on_error": CATCH_ALL}}
SOURCE = {
    "type": "batch",
    "source": {"function_id": "pay"},
    "collection_variable": "item",
    "bind": {"type": "function", "function_id": "other"},
    "on_error": CATCH_ALL,
}


def in_thread(payload):
    assert payload == "expected", "wrong amount"


async def on_loop(payload):
    in_thread(payload)


async def generator(payload):
    yield in_thread(payload)


@pytest.mark.parametrize(
    ("circuit", "stand_in"),
    [
        (PAY, in_thread),
        (PAY, on_loop),
        (PAY, lambda payload: pytest.fail("wrong amount")),
        ({"All": SOURCE}, generator),
    ],
)
def test_a_failed_assert_in_a_stand_in_fails_the_test(circuit, stand_in):
    with pytest.raises(AssertionError, match="wrong amount"):
        testing.run(circuit, {}, functions={"pay": stand_in, "other": len})


def test_a_failed_assert_in_the_projects_own_function_is_the_circuits_error(tmp_path):
    code = "from latchwork import function\n@function\ndef pay(p): assert p\n"
    (tmp_path / "functions.py").write_text(code)
    assert testing.run(PAY, {}, project=tmp_path).status == "success"
