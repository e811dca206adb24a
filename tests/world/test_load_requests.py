from rlm.ingest.roots import Roots
from rlm.world.corpus import quiet
from rlm.world.load.requests import SourceRequest, load_requested


def test_each_source_of_one_load_has_its_own_table_options(session):
    given = [{"delimiter": ";"}, {"no_header": True}, {}]
    requests = [SourceRequest("inline", content="a;b\n1;2\n", name=f"{n}.csv", **how) for n, how in enumerate(given)]
    loaded = load_requested(session, requests, Roots(), quiet).loaded
    assert [session.document(each.doc_id).details.get("table", {}) for each in loaded] == given
