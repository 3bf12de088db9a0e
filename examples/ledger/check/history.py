"""What the clients of a ledger saw, and whether a correct ledger could have shown it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal


@dataclass
class Operation:
    """A request with all of its retries: it began with the first, and ended with the answer to the last."""

    kind: Literal["read", "deposit", "transfer"]
    account: str
    amount: int = 0
    to: str = ""
    began: float = 0
    ended: float = 0
    balance: int | None = None  # None if the ledger refused it, for lack of money.


class Total:
    """The sum of the amounts that lie before a time."""

    def __init__(self, amounts: Iterable[tuple[float, int]]) -> None:
        ordered = sorted(amounts)
        self.times = [time for time, _ in ordered]
        self.sums = [0, *accumulate(amount for _, amount in ordered)]

    def before(self, time: float) -> int:
        return self.sums[bisect_left(self.times, time)]


def expected_balances(history: list[Operation]) -> Counter[str]:
    balances: Counter[str] = Counter()
    for each in history:
        if each.balance is not None:
            balances[each.account] += -each.amount if each.kind == "transfer" else each.amount
            if each.kind == "transfer":
                balances[each.to] += each.amount
    return balances


def impossible_answers(account: str, own: list[Operation], credits: list[Operation]) -> Iterator[str]:
    """An answer must count all that was acknowledged before it was asked for, and nothing that began after it.

    The second half of a transfer may come at any later time.
    """
    deposits = [each for each in own if each.kind == "deposit"]
    debits = [each for each in own if each.kind == "transfer"]
    surely_in = Total((each.ended, each.amount) for each in deposits)
    perhaps_in = Total((each.began, each.amount) for each in deposits + credits)
    surely_out = Total((each.ended, each.amount) for each in debits)
    perhaps_out = Total((each.began, each.amount) for each in debits)
    for each in own:
        least = surely_in.before(each.began) - perhaps_out.before(each.ended) + each.amount * (each.kind == "deposit")
        most = perhaps_in.before(each.ended) - surely_out.before(each.began) - each.amount * (each.kind == "transfer")
        assert each.balance is not None
        if each.balance < max(least, 0):
            yield f"stale: a {each.kind} of {account} gave {each.balance}, when it had at least {max(least, 0)}"
        elif each.balance > most:
            yield f"too much: a {each.kind} of {account} gave {each.balance}, when it had at most {most}"
    if debits or credits:
        return
    # An account that only grows has one order of its deposits, which every answer must follow.
    for balance, count in Counter(each.balance for each in deposits).items():
        if count > 1:
            yield f"lost: {count} deposits to {account} all gave {balance}"
    by_end = sorted(own, key=lambda each: each.ended)
    ends = [each.ended for each in by_end]
    highest: list[int] = list(accumulate((each.balance or 0 for each in by_end), max, initial=0))
    for each in own:
        if (each.balance or 0) < (seen := highest[bisect_left(ends, each.began)]):
            yield f"stale: a {each.kind} of {account} gave {each.balance}, after another answer of {seen}"


def violations(history: list[Operation], final: dict[str, int]) -> Iterator[str]:
    """`final` has the balances after every request has been answered, and every transfer has had time to arrive."""
    deposited = sum(each.amount for each in history if each.kind == "deposit" and each.balance is not None)
    if (total := sum(final.values())) != deposited:
        yield f"money is not conserved: {deposited} was deposited, and the accounts hold {total}"
    expected = expected_balances(history)
    for account, balance in final.items():
        if balance != expected[account]:
            what = "lost" if balance < expected[account] else "applied twice"
            yield f"{what}: {account} holds {balance}, and its acknowledged writes add up to {expected[account]}"
    own, credits = defaultdict(list), defaultdict(list)
    for each in history:
        if each.balance is not None:
            own[each.account].append(each)
            credits[each.to].append(each)
    for account, operations in own.items():
        yield from impossible_answers(account, operations, credits[account])
