"""Supervisors, pools, registries, topics, mailbox policies, logging and metrics, each at three sizes."""

from collections.abc import Iterator
from functools import partial

from ..cases import Case, Group, Setup
from .primitives import by_name

METHOD = (
    "Time for one operation at a usual size, and at 10 and 100 times that size, to show any cost that grows faster "
    "than the work. A name ends in the usual size, if it has one, and the number of loops."
)

# What an operation is, the usual size or 0, and the most loops.
FEATURES = {
    "supervisor-start": ("Starting one of {} children", 100, 1),
    "supervisor-stop": ("Stopping one of {} children", 100, 1),
    "supervisor-stop-branches": ("Stopping one of {} branches", 100, 1),
    "supervisor-restart": ("A failure and its restart, among {} children", 100, 1),
    "supervisor-restart-all": ("One child's part in a restart of all {}", 100, 1),
    "supervisor-outage": ("A restart, when all {} children fail together", 100, 1),
    "supervisor-outage-all": ("The same, under one_for_all", 100, 1),
    "pool-send": ("A send to a pool of {}", 8, 2),
    "pool-ask": ("An ask of a pool of {}", 8, 2),
    "pool-by_key": ("A send by key to a pool of {}", 8, 1),
    "pool-least_loaded": ("A send to the least loaded of {}", 8, 2),
    "pool-all-busy": ("Choosing the least loaded of {}, when none is idle", 8, 1),
    "registry-add": ("Spawning one of {} actors by key", 1000, 2),
    "registry-find": ("Finding one of {} keys", 1000, 2),
    "registry-remove": ("Removing one of {} keys, which ends its actor", 1000, 1),
    "topic-subscribe": ("One of {} subscriptions", 100, 1),
    "topic-unsubscribe": ("Ending one of {} subscriptions", 100, 1),
    "topic-publish": ("One copy of a message for {} subscribers", 100, 2),
    "topic-churn": ("The same, when a subscriber leaves and comes back before each message", 100, 1),
    "topic-rejected": ("One of {} copies, which a full mailbox rejects", 100, 1),
    "mailbox-wait": ("A send that waits for room in a mailbox of {}", 1024, 2),
    "mailbox-senders": ("A send by one of {} tasks that wait for one mailbox", 100, 1),
    "mailbox-try_send": ("A try_send to a full mailbox of {}", 1024, 1),
    "mailbox-reject": ("A send that a full mailbox of {} rejects, which throws", 1024, 1),
    "mailbox-drop_newest": ("A send that a full mailbox of {} drops", 1024, 2),
    "mailbox-drop_oldest": ("A send that drops the oldest of {} messages", 1024, 2),
    "mailbox-drop-past-timers": ("The same, behind {} messages of timers, which are never dropped", 100, 1),
    "log-info": ("A line with two fields, in a burst of {}", 2000, 2),
    "log-debug": ("A line below the level", 0, 1),
    "metrics-counter": ("Adding to a counter", 0, 2),
    "metrics-gauge": ("Adding to a gauge", 0, 2),
    "metrics-histogram": ("An observation in a histogram with {} bounds", 20, 2),
    "metrics-labelled": ("Finding one of {} series by its labels, and adding to it", 100, 2),
    "metrics-scrape": ("One of {} histograms in Prometheus's text", 100, 1),
}
# The peers' names, and their benchmarks.
PEERS = {
    "log-info": {"spdlog": "spdlog-info", "spdlog, async": "spdlog-async-info"},
    "log-debug": {"spdlog": "spdlog-debug"},
}


def cases(setup: Setup) -> Iterator[Case]:
    weft = setup.programs.weft("bench-features")
    for name, (about, size, most_loops) in FEATURES.items():
        for loops in range(1, most_loops + 1):
            larger = {f"{factor}x": f"{name}/{factor * size}/{loops}" for factor in (10, 100) if size}
            peers = {peer: f"{theirs}/{size}/{loops}" for peer, theirs in PEERS.get(name, {}).items()}
            programs = [weft, *(weft.called(each, "variant") for each in larger)]
            programs += [weft.called(each, "peer") for each in peers]
            turn = partial(by_name, setup, {weft.name: f"{name}/{size}/{loops}"} | larger | peers)
            yield Case(f"{name}/{size}/{loops}" if size else f"{name}/{loops}", f"{about.format(size)}.", programs, turn)


features = Group("features", METHOD, cases)
