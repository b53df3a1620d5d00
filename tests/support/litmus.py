"""Litmus tests for the PTX memory model, and the ISA's own rules for when one has a data race.

In a test, thread 0 makes an access to `data`, and then each thread in turn signals the next through
a flag of its own, which the next polls. The last thread makes another access. Since every poll waits
for its write, there is only one way for reads to take their values, and the ISA's relations follow
from the program's text. Nothing here shares any logic with tcsim's checker.
"""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np

from tests.support import ptx
from tests.support.launch import Launch

SCOPES = ["cta", "cluster", "gpu", "sys"]
CLUSTER_CTAS, CTA_THREADS = 2, 64
PLACES = {"warp": 1, "cta": 32, "cluster": 64, "gpu": 128}  # A thread at each distance from 0.
DATA = 0


@dataclass(frozen=True, eq=False)
class Op:
    # ld, st, atom, red, fence, proxy (a proxy fence), or bulk (a read by the async proxy).
    kind: str
    order: str = "weak"
    scope: str | None = None  # For a proxy fence, its space.
    location: int | None = None
    value: int = 1  # The value to store, or to poll for.

    @property
    def writes(self):
        return self.kind in ("st", "atom", "red")

    @property
    def releases(self):
        return self.order in ("release", "acq_rel", "sc")

    @property
    def acquires(self):
        return self.order in ("acquire", "acq_rel", "sc")


@dataclass
class Test:
    __test__ = False
    threads: dict  # Each thread's operations, keyed by its index in the grid.
    data_space: str
    flag_space: str

    def __str__(self):
        return f"data in {self.data_space}, flags in {self.flag_space}:\n" + "\n".join(
            f"{thread}: {' '.join(self.instruction(op) for op in ops)}"
            for thread, ops in self.threads.items()
        )

    def instruction(self, op):
        if op.kind == "fence":
            return f"fence.{op.order}.{op.scope};"
        if op.kind == "proxy":
            return f"fence.proxy.async{op.scope};"
        space = self.data_space if op.location == DATA else self.flag_space
        address = f"[%{space}+{128 * op.location}]"
        if op.kind == "bulk":
            source = "global" if space == "global" else "shared::cta"
            return (
                "mbarrier.arrive.expect_tx.shared.b64 _, [%s+1024], 16; cp.async.bulk.shared::cluster."
                f"{source}.mbarrier::complete_tx::bytes [%r2], {address}, 16, [%r3]; "
                f"{ptx.wait('%s+1024', 0)} ld.shared.b32 %r0, [%s+1040];"
            ).replace("[%shared+0]", "[%s]")
        how = "" if op.order == "weak" else f".{op.order}.{op.scope}"
        how += ".global" if space == "global" else ".shared::cluster"
        if op.kind == "st":
            return f"st{how}.b32 {address}, {op.value};"
        if op.kind == "red":
            return f"red{how}.add.u32 {address}, 1;"
        if op.location == DATA:
            return f"ld{how}.b32 %r0, {address};"
        read = f"ld{how}.b32 %r1, {address};"
        if op.kind == "atom":
            read = f"atom{how}.or.b32 %r1, {address}, 0;"
        # The trap makes the value matter, so that a race on the flag is an error.
        poll = f"poll: {read} setp.lt.u32 %p1, %r1, {op.value}; @%p1 bra poll;"
        return f"{{ {poll} setp.gt.u32 %p1, %r1, 1000; @%p1 trap; }}"

    def launch(self):
        """The test as a launch. `out[1023]` receives the value that the last thread read."""
        code = f""".reg .b64 %global; .reg .b32 %shared, %id;
            cvta.to.global.u64 %global, %out; mapa.shared::cluster.u32 %shared, %s, 0;
            mov.u32 %r4, %cluster_ctarank; mapa.shared::cluster.u32 %r3, %s, %r4;
            add.u32 %r2, %r3, 1040; add.u32 %r3, %r3, 1024;
            mad.lo.u32 %r4, %t, 16, %s; st.shared.v4.b32 [%r4], {{0, 0, 0, 0}};
            @%first mbarrier.init.shared.b64 [%s+1024], 1; fence.proxy.async;
            barrier.cluster.arrive; barrier.cluster.wait; mad.lo.u32 %id, %cta, {CTA_THREADS}, %t;"""
        for thread, ops in self.threads.items():
            body = "\n".join(self.instruction(op) for op in ops)
            result = "st.global.b32 [%global+4092], %r0;" if thread == [*self.threads][-1] else ""
            code += f"""\nsetp.ne.u32 %p0, %id, {thread}; @%p0 bra after{thread}; mov.b32 %r0, 0;
                {body} {result}\nafter{thread}:"""
        text = ptx.kernel(code + "\nbarrier.cluster.arrive; barrier.cluster.wait;", "out")
        more = {"shared_bytes": 1056, "cluster": [CLUSTER_CTAS, 1, 1]}
        buffers = {"out": np.zeros(1024, np.uint32)}
        return Launch(text, buffers, grid=(4, 1, 1), block=(CTA_THREADS, 1, 1), more=more)


def distance(a, b):
    """The narrowest scope that contains both threads."""
    if a // CTA_THREADS == b // CTA_THREADS:
        return "cta"
    return "cluster" if a // PLACES["gpu"] == b // PLACES["gpu"] else "gpu"


def has_race(test):
    """Whether the test has a data race, by the definitions in sections 8.7 to 8.9 of the ISA."""
    thread_of = {op: thread for thread, ops in test.threads.items() for op in ops}
    ops = [*thread_of]  # In the order in which they run.
    pairs = [*itertools.combinations(ops, 2)]
    program_order = {(x, y) for x, y in pairs if thread_of[x] == thread_of[y]}

    def morally_strong(x, y):
        needed = SCOPES.index(distance(thread_of[x], thread_of[y]))
        return all(op.order != "weak" and SCOPES.index(op.scope) >= needed for op in (x, y))

    observation = set()
    for location in {op.location for op in ops} - {None}:
        here = [op for op in ops if op.location == location]
        for index, read in enumerate(here):
            write = next((op for op in reversed(here[:index]) if op.writes), None)
            if (
                write
                and read.kind != "st"
                and ((write, read) in program_order or morally_strong(write, read))
            ):
                observation |= {(write, read)} | {(w, read) for w, z in observation if z is write}

    def pattern_ends(access, releasing):
        """The first operations of release patterns, or the last ones of acquire patterns."""
        for op in ops:
            beside = ((op, access) if releasing else (access, op)) in program_order
            fits = op is access or (
                beside and (op.kind == "fence" or op.location == access.location)
            )
            if fits and (op.releases if releasing else op.acquires):
                yield op

    base = program_order | {
        (first, last)
        for write, read in observation
        if read.kind != "red"
        for first in pattern_ends(write, True)
        for last in pattern_ends(read, False)
        if morally_strong(first, last)
    }
    for z in ops:
        base |= {(x, y) for x, y in pairs if (x, z) in base and (z, y) in base}

    def is_proxy_preserved(x, y):
        spaces = ("", ".global" if test.data_space == "global" else ".shared::cta")
        fences = [op for op in ops if op.kind == "proxy" and op.scope in spaces]
        return (x, y) in base and (
            y.kind != "bulk" or any({(x, f), (f, y)} <= base for f in fences)
        )

    def is_caused(x, y):
        return is_proxy_preserved(x, y) or any(
            w is x and is_proxy_preserved(z, y) for w, z in observation
        )

    return any(
        x.location is not None
        and x.location == y.location
        and (x.writes or y.writes)
        and not morally_strong(x, y)
        and not is_caused(x, y)
        for x, y in pairs
    )


def generate(random):
    """A random test. Most choices are correct ones, so that a test usually has at most one
    fault."""
    data_space, flag_space = (random.choice(["global", "shared"]) for _ in range(2))
    reach = 3 if "shared" in (data_space, flag_space) else 4
    places = [0, *random.sample([*PLACES.values()][:reach], random.choice([1, 1, 2]))]
    random.shuffle(places)
    widest = max(SCOPES.index(distance(a, b)) for a, b in itertools.combinations(places, 2))

    def scope():
        return random.choice(SCOPES if random.random() < 0.15 else SCOPES[widest:])

    def fence(kind):
        other = "acquire" if kind == "release" else "release"
        return [
            Op("fence", random.choice([kind, "acq_rel", "acq_rel", "sc", "sc", other]), scope())
        ]

    def signal(flag):
        kind, way = (
            random.choice(["st", "st", "red"]),
            random.choices(["own", "fence", "none"], [5, 5, 1])[0],
        )
        order = "release" if way == "own" else "relaxed"
        return (fence("release") if way == "fence" else []) + [Op(kind, order, scope(), flag)]

    def wait(flag, value):
        kind, way = (
            random.choice(["ld", "ld", "atom"]),
            random.choices(["own", "fence", "none"], [5, 5, 1])[0],
        )
        order = "acquire" if way == "own" else "relaxed"
        return [Op(kind, order, scope(), flag, value)] + (
            fence("acquire") if way == "fence" else []
        )

    last = random.choice(["ld", "ld", "st", "bulk"])
    if last == "bulk" and data_space == "shared" and places[-1] >= CTA_THREADS:
        last = "ld"
    threads = {place: [] for place in places}
    threads[places[0]] += [Op("st", location=DATA, value=42), *signal(1)]
    flag, value = 1, 1
    if len(places) == 3:
        # The middle thread starts a new hand-over, or only adds to or overwrites the first flag.
        way = random.choice(["chain", "chain", "red", "st"])
        if way == "chain":
            threads[places[1]] += wait(1, 1) + signal(flag := 2)
        else:
            value = 2
            relaxed = partial(Op, order="relaxed", scope="gpu", location=1)
            threads[places[1]] += [relaxed("ld"), relaxed(way, value=2), relaxed("st", location=3)]
            # So that the last thread reads only the second value.
            threads[places[2]] += [relaxed("ld", location=3)]
    threads[places[-1]] += [*wait(flag, value), Op(last, location=DATA, value=43)]
    if last == "bulk":
        ops = threads[random.choice(places)]
        space = random.choice(["", "", ".global", ".shared::cta"])
        ops.insert(random.randint(1, len(ops) - 1), Op("proxy", scope=space))
    return Test(threads, data_space, flag_space)


def store_buffering(random):
    """A test in which two threads each store to one word and load the other."""
    other = random.choice([*PLACES.values()])

    def side(own, theirs):
        def access(kind, location):
            order = random.choice(
                ["weak", *["relaxed"] * 4, "release" if kind == "st" else "acquire"]
            )
            return Op(
                kind, order, random.choice([*SCOPES, "gpu", "gpu"]), location, int(kind == "st")
            )

        return [
            access("st", own),
            Op("fence", "acq_rel", random.choice(SCOPES)),
            access("ld", theirs),
        ]

    return Test({0: side(1, 2), other: side(2, 1)}, "global", "global")


def store_buffering_has_race(test):
    """The accesses are never ordered in every execution, so they race unless morally strong."""
    (a, first), (b, second) = test.threads.items()
    needed = SCOPES.index(distance(a, b))
    accesses = [op for op in first + second if op.kind != "fence"]
    return any(op.order == "weak" or SCOPES.index(op.scope) < needed for op in accesses)
