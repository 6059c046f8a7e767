"""One webhook call, through its limits, logins, pauses and redirects."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from latchwork_bindings.calls import Call, OutcomeLost
from latchwork_bindings.deadlines import Expired
from latchwork_bindings.function_calls import Facilities
from latchwork_bindings.limits import Gate, Limit
from latchwork_bindings.outcomes import timed_out
from latchwork_bindings.settings import WebhookSettings
from latchwork_bindings.webhooks import redirects
from latchwork_bindings.webhooks.auth import CallFunction, Credentials, Login
from latchwork_bindings.webhooks.messages import ConnectionFailed, Progress, Received, Request
from latchwork_bindings.webhooks.rendering import STAND_IN_ORIGIN, RequestTemplate
from latchwork_bindings.webhooks.responses import error_of, pause_of, result_of
from latchwork_bindings.webhooks.scope import Rendering
from latchwork_bindings.webhooks.secrets import Redactor, Secrets, missing_secret
from latchwork_bindings.webhooks.stand_ins import StandIn, ask, stand_in_for
from latchwork_bindings.webhooks.urls import is_loopback
from latchwork_circuits.errors import DataError, StateError
from latchwork_circuits.model import Webhook

if TYPE_CHECKING:
    from latchwork_bindings.webhooks.network import Network

MOST_PAUSES = 10
MOST_TARGETS = 10_000


@dataclass(frozen=True, slots=True)
class Target:
    template: RequestTemplate
    limit: Limit
    login: Login | None
    at_most_once: bool


class WebhookCaller:
    def __init__(
        self,
        webhooks: Mapping[str, WebhookSettings],
        facilities: Facilities,
        call_function: CallFunction,
        stand_ins: Mapping[str, StandIn],
    ) -> None:
        self.facilities = facilities
        self.secrets = Secrets()
        self.stand_ins = stand_ins
        self._webhooks = webhooks
        self._targets: dict[Webhook, Target] = {}
        self._logins = {
            name: Login(name, webhook.auth, call_function)
            for name, webhook in webhooks.items()
            if webhook.auth
        }

    async def call(self, state: Webhook, call: Call) -> bytes:
        target = self._targets.get(state)
        if target is None:
            if len(self._targets) >= MOST_TARGETS:  # Each edit and draft brings new states.
                self._targets.clear()
            target = self._targets[state] = self._target(state)
        return await Exchange(self, target, call).run()

    async def aclose(self) -> None:
        for login in self._logins.values():
            await login.aclose()
        if "network" in vars(self):
            await self.network.aclose()

    @cached_property
    def network(self) -> "Network":
        from latchwork_bindings.webhooks.network import Network

        return Network()

    def _target(self, state: Webhook) -> Target:
        name = state.webhook_id
        if name is None:
            settings = WebhookSettings({})
        elif name in self._webhooks:
            settings = self._webhooks[name]
        elif name in self.stand_ins:
            settings = WebhookSettings({"url": STAND_IN_ORIGIN})
        else:  # An execution keeps its circuits, but not the settings that they use.
            message = f"There is no webhook {name!r} in the settings any more."
            raise StateError("execution_failure", "WEBHOOK_MISSING", message)
        try:
            template = RequestTemplate(name, [settings.request, state.request])
        except ValueError as error:
            raise DataError("WRONG_TYPE", str(error)) from None
        return Target(template, settings.limit, self._logins.get(name or ""), state.at_most_once)


class Exchange:
    """All the requests of one call."""

    def __init__(self, caller: WebhookCaller, target: Target, call: Call) -> None:
        self._caller, self._target, self._call = caller, target, call
        self._login = target.login
        self._credentials: Credentials | None = None
        self._redirects = 0
        # After a redirect to its answer the work is done, so only that request may be repeated.
        self._acted = False

        rendering = Rendering(call)
        self._secrets = rendering.secrets
        try:
            self._rendered = target.template.render(rendering)
        except DataError:
            if rendering.missing and not caller.stand_ins:
                raise missing_secret(rendering.missing[0]) from None
            raise
        self._request = request = self._rendered.request
        if rendering.missing and not stand_in_for(request, caller.stand_ins):
            raise missing_secret(rendering.missing[0])

    @property
    def _subject(self) -> str:
        name = self._request.webhook_id
        return f"The webhook {name!r}" if name else f"The webhook at {self._rendered.shown_origin}"

    @property
    def _redactor(self) -> Redactor:
        return self._caller.secrets.redactor(self._secrets)

    def _gate(self) -> Gate:
        name, limit = self._request.webhook_id, self._target.limit
        if name is None:
            # Limits may keep this name, and a URL may hold a password or be a secret.
            name = _digest(self._rendered.origin, self._target.template.url_text)
        return self._caller.facilities.limits.gate(f"webhook:{name}", limit)

    async def run(self) -> bytes:
        pauses, may_log_in_again = 0, True
        while True:
            response = await self._turn(pauses)
            if 200 <= response.status < 300:
                full = self._rendered.full_response
                return result_of(response, self._subject, self._redactor, full=full)
            if response.status == 429 and pauses < MOST_PAUSES:
                pauses += 1
                continue
            if response.status == 401 and self._login and self._credentials:
                self._login.reject(self._credentials)
                if may_log_in_again:
                    may_log_in_again = False
                    continue
            raise error_of(response, self._subject, self._redactor, acted=self._acted)

    async def _turn(self, pauses: int) -> Received:
        """One place at the gate, and one timeout."""
        clock, timeout = self._caller.facilities.clock, self._rendered.timeout
        await self._log_in()  # Before the gate, or calls that it had spread out would bunch here.
        gate = self._gate()
        leave = await gate.enter()
        try:
            await self._log_in()  # They may have been replaced during the wait.
            clock.busy += 1
            try:
                await self._call.depart()
                with self._caller.facilities.deadlines.within(timeout):
                    response = await self._follow_redirects()
                if response.status == 429:
                    await gate.pause(pause_of(response, clock.now(), pauses))
                return response
            finally:
                clock.busy -= 1
        except Expired:
            sent = self._acted or self._progress.has_left
            what = "did not answer" if sent else "could not be reached"
            raise timed_out(f"{self._subject} {what}", timeout or 0, sent=sent) from None
        except ConnectionFailed as cause:
            kind = OutcomeLost if self._acted or self._progress.has_left else StateError
            message = self._redactor.text(f"{self._subject} failed: {cause}")
            raise kind("execution_failure", "CONNECTION_FAILED", f"{message}.") from None
        finally:
            leave()

    async def _log_in(self) -> None:
        if self._login is None:
            return
        try:
            credentials = await self._login.credentials(self._call)
        except StateError as error:
            hide, kind = self._redactor.text, OutcomeLost if self._acted else StateError
            texts = hide(error.message), hide(error.description)
            raise kind(error.error_type, error.code, *texts) from None
        if credentials is not self._credentials:
            self._credentials = credentials
            self._secrets += credentials.secrets
            self._request = replace(self._request, headers=self._request.headers.copy())
            self._request.headers.update(credentials.headers)

    async def _follow_redirects(self) -> Received:
        while (response := await self._send(self._request)).status in redirects.STATUSES:
            request = self._request
            self._redirects += 1
            try:
                if self._redirects > redirects.MOST_REDIRECTS:
                    raise redirects.NotFollowed("there were too many")
                self._request = redirects.redirected(
                    request, response, self._secrets, body_is_secret=self._rendered.body_is_secret
                )
            except redirects.NotFollowed as why:
                acted = self._acted or response.status in (302, 303)
                remark = f", a redirect that was not followed because {why}"
                raise error_of(
                    response, self._subject, self._redactor, acted=acted, remark=remark
                ) from None
            self._acted |= response.status in (302, 303)
            if not redirects.is_same_party(request.url, self._request.url):
                self._login = None
        return response

    async def _send(self, request: Request) -> Received:
        self._progress = Progress(self._target.at_most_once)
        if stand_ins := self._caller.stand_ins:
            if (stand_in := stand_in_for(request, stand_ins)) is not None:
                return await ask(stand_in, request, self._progress)
            if not is_loopback(request.url):
                # A misspelled stand-in must not let a test reach the real service.
                message = f"{self._subject} has no stand-in. There are: {', '.join(stand_ins)}."
                raise StateError("execution_failure", "NO_STAND_IN", message)
        return await self._caller.network.send(request, self._progress)


@lru_cache(maxsize=256)
def _digest(origin: str, url_text: str) -> str:
    return hashlib.sha256(f"{origin} {url_text}".encode()).hexdigest()[:16]
