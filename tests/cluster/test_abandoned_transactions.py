import pytest
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from tests.support import Program


def test_a_transaction_that_a_crashed_replica_left_open_is_aborted_and_a_strangers_is_not(mongodb_uri):
    settings = {"HEADRACE_MONGODB_URI": mongodb_uri, "HEADRACE_AUTH": "none"}
    with (
        MongoClient(mongodb_uri, appName="stranger") as stranger,
        MongoClient(mongodb_uri, appName="headrace") as crashed,
        stranger.start_session() as theirs,
        crashed.start_session() as ours,
    ):
        rows = crashed.get_default_database().rows
        rows.insert_many([{"_id": "ours"}, {"_id": "theirs"}])
        for name, session in (("theirs", theirs), ("ours", ours)):
            session.start_transaction()
            session.client.get_default_database().rows.delete_one({"_id": name}, session=session)

        with Program("serve", settings):
            # This waits for the transaction, which MongoDB alone would keep for a minute.
            assert rows.find_one_and_delete({"_id": "ours"}, maxTimeMS=40_000)

        theirs.commit_transaction()
        with pytest.raises(OperationFailure, match="aborted"):
            ours.commit_transaction()
