import sqlite3
from contextlib import closing

from tests.samples.copies import sample_with, stand_in_class

Crm = stand_in_class("crm_sync/crm.py", "Crm")


def copied(cli):
    with closing(sqlite3.connect(cli.path / "out/contacts.db")) as database:
        return dict(database.execute("SELECT id, email FROM contacts"))


def test_a_second_run_fetches_only_what_changed(tmp_path):
    crm = Crm()
    with sample_with("crm_sync", crm.app(), tmp_path) as cli:
        assert cli("run", "crm_sync").json == {"bookmark": 1050, "pages": 11, "written": 1050}
        crm.change("C0007", "moved@example.com")
        assert cli("run", "crm_sync").json == {"bookmark": 1051, "pages": 1, "written": 1}
        assert cli("run", "crm_sync").json == {"bookmark": 1051, "pages": 1, "written": 0}
        assert copied(cli) == {key: contact["email"] for key, contact in crm.contacts.items()}


def test_a_repeated_cursor_stops_the_loop_and_leaves_the_bookmark(tmp_path):
    crm = Crm(repeats_cursor=True)
    with sample_with("crm_sync", crm.app(), tmp_path) as cli:
        stopped = cli("run", "crm_sync", "--json", exits=1).json
        assert stopped["error"]["error_code"] == "REPEATED_CURSOR"
        assert crm.pages_served == 3

        crm.repeats_cursor = False
        assert cli("run", "crm_sync").json["written"] == 1050
