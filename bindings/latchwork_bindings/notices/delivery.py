"""Hands a notice to Apprise. All of it blocks."""

import mimetypes
import re
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.attachment.memory import AttachMemory

from latchwork_bindings.calls import OutcomeLost
from latchwork_bindings.hiding import hide_secrets
from latchwork_bindings.notices.evidence import Evidence, gathering
from latchwork_bindings.notices.notice import Attachment, Notice
from latchwork_bindings.webhooks.secrets import Redactor
from latchwork_bindings.webhooks.urls import is_loopback
from latchwork_circuits.errors import DataError, StateError

SHORTEST_SECRET = 4

# Apprise escapes markup, but on Discord these would still alert everyone, a role or a person.
_DISCORD_MENTION = re.compile(r"@(?=everyone|here)|(?<=<)@", re.IGNORECASE)


class _Attached(AttachMemory):
    def __init__(self, attachment: Attachment) -> None:
        media_type, packing = mimetypes.guess_type(f"file/{attachment.name}")
        given = attachment.content, attachment.name, None if packing else media_type
        super().__init__(*given)  # type: ignore[no-untyped-call]

    def exists(self, retrieve_if_missing: bool = True) -> bool:
        """Apprise would take an empty file for one that cannot be read."""
        return True


def deliver(notice: Notice, url: str, *, only_on_loopback: bool) -> None:
    """Raises a plain StateError if certainly nobody got it, and OutcomeLost if somebody may have.

    It never raises Declined. A notice has no idempotency key, so a refusal says nothing about an
    earlier try.
    """
    subject = f"The channel {notice.channel!r}"
    # With these options Apprise starts no threads, and leaves the timeout to the state.
    asset = AppriseAsset(app_id="Latchwork", async_mode=False, service_timeout=0)
    with gathering() as evidence:
        sender = Apprise(asset=asset)
        try:
            is_usable = sender.add(url)
        except Exception:  # The text of a parser's error could hold the URL.
            is_usable = False
        if not is_usable:
            message = f"{subject} has a URL that Apprise cannot use.{_told(evidence, url)}"
            raise DataError("BAD_CHANNEL", message)
    # Apprise sends nothing that has no body.
    title, body = notice.title, notice.body if notice.body.strip() else notice.title
    for service in sender:
        _check(service, notice, subject, only_on_loopback)
        if service.service_name == "Discord":
            title, body = (_DISCORD_MENTION.sub("@\u200b", text) for text in (title, body))
    attachments = [_Attached(each) for each in notice.attachments]
    with gathering() as evidence:
        if sender.notify(body, title, body_format=NotifyFormat.TEXT, attach=attachments or None):
            return
    causes = _told(evidence, url)
    if evidence.shows_that_nothing_arrived(has_attachments=bool(attachments)):
        raise StateError("execution_failure", "NOT_SENT", f"{subject} sent nothing.{causes}")
    message = f"{subject} failed, but the notice may have reached someone.{causes}"
    raise OutcomeLost("execution_failure", "NOT_CONFIRMED", message)


def _check(service: NotifyBase, notice: Notice, subject: str, only_on_loopback: bool) -> None:
    host = getattr(service, "smtp_host", None) or service.host
    if only_on_loopback and not is_loopback(f"//{host}"):
        message = f"{subject} has no stand-in, and a test sends no notice beyond this machine."
        raise StateError("execution_failure", "NO_STAND_IN", message)
    if notice.attachments and not service.attachment_support:
        message = f"{subject} is on {service.service_name}, which takes no attachments."
        raise DataError("BAD_NOTICE", message)


def _told(evidence: Evidence, url: str) -> str:
    """Any part of a URL may be its secret, such as the token in a Slack address."""
    parts = {form for part in re.split(r"[\s/:@?&=,]", url) for form in (part, unquote(part))}
    redactor = Redactor(part for part in parts if len(part) >= SHORTEST_SECRET)
    return "".join(f" {redactor.text(hide_secrets(cause))}" for cause in evidence.causes())
