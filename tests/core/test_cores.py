import threading
from contextvars import copy_context

from unsmear.foundation.cores import idle_cores
from unsmear.methods.registry import parse_request, plan
from unsmear_worker.seats import Seats


def test_replicates_are_the_same_on_however_many_cores_are_idle():
    request = {
        "method": "mlem-bs",
        "detector": "gsf",
        "measurement": {"counts": {"3in": 5300, "5in": 18400, "10in": 17200, "18in": 3400}},
        "options": {"recipe": "published", "n_bootstrap": 1000, "max_iterations": 200},
    }

    def run(seats):
        threads = set()
        idle_cores.set(seats.idle)
        result = plan(parse_request(request)).run(lambda *_: threads.add(threading.get_ident()))
        return result.to_json(), len(threads)

    seats = Seats(3)
    own = seats.general()
    shared, threads = copy_context().run(run, seats)
    others = [seats.general(), seats.general()]
    assert copy_context().run(run, seats) == (shared, 1)
    assert threads > 1
    for seat in (own, *others):
        seat.leave()
