from latchwork import function


@function
def report(payload):
    """What finance needs: how many are done, and who is stuck at which step."""
    paid = payload["paid"]
    return {
        "period": payload["period"],
        "people": paid["total"],
        "done": paid["succeeded"],
        "stuck": {error["key"]: error["state"] for error in paid["errors"]},
    }
