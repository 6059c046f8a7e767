"""Makes one call through Zoho's own SDK, and prints what came of it. It runs as a script."""

import json
import sys

import zcatalyst_sdk
from zcatalyst_sdk.credentials import AccessTokenCredential
from zcatalyst_sdk.exceptions import CatalystAPIError

if __name__ == "__main__":
    token, method, arguments = json.loads(sys.argv[1])
    options = {"project_id": 1234, "project_key": "key", "project_domain": "127.0.0.1"}
    app = zcatalyst_sdk.initialize_app(AccessTokenCredential({"access_token": token}), options)
    try:
        print(json.dumps(getattr(app.circuit(), method)(*arguments)))
    except CatalystAPIError as error:
        print(json.dumps({"raised": error.code, "message": error.message}))
