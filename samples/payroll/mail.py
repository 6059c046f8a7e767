"""A stand-in for finance's mail server, on loopback. It prints each mail, and delivers none."""

import email
import email.policy
import threading

from aiosmtpd.controller import Controller

PORT = 8825


class Inbox:
    def __init__(self):
        self.mails = []

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append(mail)
        print(f"Mail to {mail['To']}: {mail['Subject']}")
        print(mail.get_body().get_content())
        for attachment in mail.iter_attachments():
            print(f"Attached: {attachment.get_filename()}")
        return "250 OK"


if __name__ == "__main__":
    Controller(Inbox(), "127.0.0.1", PORT).start()
    print(f"Taking mail on port {PORT}.")
    threading.Event().wait()
