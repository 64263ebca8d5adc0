from pandas.testing import assert_frame_equal

from recbole_dcmgnn.serving.ranker import Ranker
from recbole_dcmgnn.serving.writing import write_lists
from recbole_dcmgnn.training.fitting import DEFAULT_MODEL


def test_what_is_printed_while_lists_are_made_stays_out_of_them(history, capsys):
    def blocks():
        print("A node has died.")
        yield history.recommend("u1", 1)

    write_lists(blocks(), None)
    out, err = capsys.readouterr()
    assert out.startswith("user_id,") and len(out.splitlines()) == 2 and "died" in err


def test_a_cluster_gives_the_same_lists_with_no_folder_to_read(
    log, fit_log, two_nodes, monkeypatch
):
    recommender = fit_log(log[:-100], DEFAULT_MODEL)
    request = {"events": log[-100:], "explain": True, "deny": "i1", "k": 3}
    here = recommender.recommend(**request)
    monkeypatch.delattr(Ranker, "__call__")  # so this process cannot do the work itself
    there = recommender.recommend(**request, ray_address=two_nodes.address)
    assert_frame_equal(there, here, atol=1e-6)
