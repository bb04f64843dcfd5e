"""A simple model of MPI. It runs random programs, and gives saves as the watchdog would.

A send ends at once or waits for its receive. A broadcast or a reduction may end before all ranks
have come, as far as MPI allows. Every call that can end does so before time moves on. A
job may have one fault from outside its program, and a poll gives up when the job is let go on.
"""

from dataclasses import dataclass, field

from profiles import SECOND, of_rank

ANY = -1
STALL = 4 * SECOND
FAULTS = ("mistakes", "cut link", "sleep", "skip", "error")


@dataclass(eq=False)
class Operation:
    kind: str  # "send", "receive" or "collective"
    comm: int
    peer: int = ANY  # For a collective, this is the root.
    tag: int = ANY
    call: str = ""
    is_eager: bool = False
    number: int = 0
    partner: "Operation" = None
    rank: int = ANY
    is_large: bool = False
    size: int = 0  # of a collective
    is_held: bool = False  # MPI_Mprobe has its message, and MPI_Mrecv has not been called.
    has_failed: bool = False
    is_cut_off: bool = False


@dataclass
class Call:
    name: str
    starts: list = field(default_factory=list)
    awaits: list = field(default_factory=list)
    needs_any: bool = False
    releases: Operation = None


def tag_checksum(tag):
    product = (tag + 1) * 0x9E3779B1 % 2**32
    return (product ^ product >> 15) * 0x85EBCA6B % 2**32


def random_job(random, has_mistakes):
    """Returns communicators and a program for each rank."""
    size = random.randint(2, 5)
    wildcards = random.choice([0, 0.2]) if has_mistakes else 0
    comms = [list(range(size))]
    comms += [sorted(random.sample(range(size), random.randint(2, size))) for _ in range(2)]
    programs = [[] for _ in range(size)]
    requests = [[] for _ in range(size)]

    def wait(rank):
        if random.random() < 0.4:
            calls = [Call("MPI_Waitany", [], requests[rank], True) for _ in requests[rank]]
        else:
            calls = [Call(random.choice(["MPI_Waitall", "MPI_Testall"]), [], requests[rank])]
        programs[rank] += calls
        requests[rank] = []

    def add(rank, name, operation):
        operation.rank, operation.call = rank, name
        if name.startswith("MPI_I"):
            requests[rank].append(operation)
        programs[rank].append(Call(name, [operation], [] if "MPI_I" in name else [operation]))
        if requests[rank] and not operation.is_held and random.random() < 0.3:
            wait(rank)

    for _ in range(random.randint(2, 10)):
        comm = random.randrange(len(comms))
        is_eager = random.random() < 0.5
        if random.random() < 0.3:
            name = random.choice(["Barrier", "Allreduce", "Ibarrier", "Bcast", "Reduce"])
            root = random.choice(comms[comm]) if name in ("Bcast", "Reduce") else ANY
            length = 0 if "arrier" in name else random.choice([4, 8])
            for rank in comms[comm]:
                call = Operation("collective", comm, root, is_eager=is_eager, size=length)
                add(rank, f"MPI_{name}", call)
            continue
        sender, receiver = random.sample(comms[comm], 2)
        for _ in range(random.choice([1, 1, 3])):
            tag = random.randrange(3)
            name = random.choice(["MPI_Send", "MPI_Isend"] * 2 + ["MPI_Ssend", "MPI_Issend"])
            send = Operation("send", comm, receiver, tag)
            send.is_eager = name in ("MPI_Send", "MPI_Isend") and random.random() < 0.6
            send.is_large = name == "MPI_Isend" and not send.is_eager and random.random() < 0.5
            add(sender, name, send)
            source, tag = (ANY if random.random() < wildcards else it for it in (sender, tag))
            name = random.choice(["MPI_Recv", "MPI_Irecv"] * 3 + ["MPI_Mprobe"])
            receive = Operation("receive", comm, source, tag, is_held=name == "MPI_Mprobe")
            add(receiver, name, receive)
            if receive.is_held:
                programs[receiver].append(Call("MPI_Mrecv", releases=receive))

    for rank in range(size):
        wait(rank)
        add(rank, "MPI_Barrier", Operation("collective", 0))
    for _ in range(random.randrange(4) if has_mistakes else 0):
        program = random.choice(programs)
        place = random.randrange(len(program))
        if program[place].starts and program[place].starts[0].tag != ANY and random.random() < 0.2:
            program[place].starts[0].tag += 1
        elif program[place].releases or (program[place].starts and program[place].awaits):
            call = program.pop(place)
            if random.random() < 0.7 or not program:
                program.insert(random.randrange(len(program) + 1), call)
    return comms, programs


class Rank:
    def __init__(self, program):
        self.program = program
        self.done = 0  # This many calls have ended.
        self.call = None
        self.since = 0
        self.posted = []  # It has all the operations that the rank has begun.
        self.active = []  # These have not been completed by a wait.


class Job:
    def __init__(self, random, fault):
        self.random = random
        self.comms, programs = random_job(random, fault == "mistakes")
        self.ranks = [Rank(program) for program in programs]
        hosts = 2 if fault == "cut link" else random.choice([1, 2, 5])
        self.hosts = [f"n{rank % hosts}" for rank in range(len(programs))]
        self.now = 0
        self.unmatched = []
        self.fault = fault
        self.culprit = random.randrange(len(programs))
        self.fault_at = random.randrange(len(programs[self.culprit]))  # after this many calls
        self.has_struck = False

    def is_due(self, fault):
        return self.fault == fault and self.ranks[self.culprit].done >= self.fault_at

    def is_asleep(self, rank):
        return rank is self.ranks[self.culprit] and self.is_due("sleep")

    def strikes(self, fault, rank, call):
        """Whether this is the first blocking collective of the culprit since the fault is due."""
        is_collective = call.starts and call.awaits and call.starts[0].kind == "collective"
        if self.has_struck or rank is not self.ranks[self.culprit] or not is_collective:
            return False
        self.has_struck = self.is_due(fault)
        return self.has_struck

    def go_on(self):
        """Mends the link and wakes the sleeper, and lets every poll give up that waits in vain."""
        self.fault = None
        while True:
            self.end_calls()
            while self.step():
                pass
            polling = [it for it in self.ranks if it.call and it.call.name == "MPI_Testall"]
            if not polling:
                return
            polling[0].call = None
            polling[0].done += 1

    def sequence(self, rank, comm):
        posted = self.ranks[rank].posted
        return [it for it in posted if it.kind == "collective" and it.comm == comm]

    def calls_at(self, comm, number):
        """The call of each member that has begun that collective."""
        sequences = {rank: self.sequence(rank, comm)[number - 1 :] for rank in self.comms[comm]}
        return {rank: signature(rest[0]) for rank, rest in sequences.items() if rest}

    def has_mismatch(self):
        collectives = [it for rank in self.ranks for it in rank.posted if it.kind == "collective"]
        return any(len(set(self.calls_at(it.comm, it.number).values())) > 1 for it in collectives)

    def is_complete(self, operation):
        partner = operation.partner
        if operation.has_failed or (operation.kind == "send" and operation.is_eager):
            return True
        if self.fault and (operation.is_cut_off or (partner and partner.is_cut_off)):
            return False
        if operation.kind != "collective":
            return partner is not None and not partner.is_held
        needed = self.comms[operation.comm]
        if operation.is_eager and operation.call == "MPI_Bcast":
            needed = [operation.peer]
        if operation.is_eager and operation.call == "MPI_Reduce":
            needed = needed if operation.peer == operation.rank else []
        calls = self.calls_at(operation.comm, operation.number)
        return all(calls.get(rank) == signature(operation) for rank in needed)

    def post(self, operation):
        rank = self.ranks[operation.rank]
        rank.posted.append(operation)
        rank.active.append(operation)
        is_collective = operation.kind == "collective"
        ends = self.comms[operation.comm] if is_collective else [operation.rank, operation.peer]
        operation.is_cut_off = self.is_due("cut link") and len({self.hosts[it] for it in ends}) > 1
        if is_collective:
            operation.number = len(self.sequence(operation.rank, operation.comm))
            return
        if operation.kind == "send":
            operation.number = len(self.sent_tags(operation.rank, operation.comm, operation.peer))
        for other in self.unmatched:
            send, receive = (other, operation) if other.kind == "send" else (operation, other)
            if (
                (send.kind, receive.kind) == ("send", "receive")
                and (send.comm, send.peer) == (receive.comm, receive.rank)
                and receive.peer in (ANY, send.rank)
                and receive.tag in (ANY, send.tag)
            ):
                send.partner, receive.partner = receive, send
                self.unmatched.remove(other)
                return
        self.unmatched.append(operation)

    def sent_tags(self, rank, comm, peer):
        sends = [it for it in self.ranks[rank].posted if it.kind == "send" and it.comm == comm]
        return [it.tag for it in sends if peer in (ANY, it.peer)]

    def end_calls(self):
        for rank in self.ranks:
            if rank.call:
                self.try_to_end_call(rank)

    def try_to_end_call(self, rank):
        awaited = [it for it in rank.call.awaits if it in rank.active]
        complete = [it for it in awaited if self.is_complete(it)]
        if len(complete) < (min(1, len(awaited)) if rank.call.needs_any else len(awaited)):
            return
        for operation in complete[:1] if rank.call.needs_any else complete:
            rank.active.remove(operation)
        rank.call, rank.since = None, self.now
        rank.done += 1

    def step(self):
        """Lets time pass and one rank make its next call. Returns False if none can."""
        self.now += self.random.choice([1, SECOND // 2, 5 * SECOND])
        free = [rank for rank in self.ranks if not rank.call and rank.done < len(rank.program)]
        free = [rank for rank in free if not self.is_asleep(rank)]
        if not free:
            return False
        rank = self.random.choice(free)
        rank.call, rank.since = rank.program[rank.done], self.now
        if self.strikes("skip", rank, rank.call):
            rank.call = Call("nothing")
        if self.strikes("error", rank, rank.call):
            rank.call.starts[0].has_failed = True
        if rank.call.releases in rank.posted:
            rank.call.releases.is_held = False
        for operation in rank.call.starts:
            self.post(operation)
        self.end_calls()
        return True

    def peers(self, rank, comm):
        own = self.ranks[rank]
        for peer in self.comms[comm]:
            posted = [it for it in own.posted if it.comm == comm]
            sent = self.sent_tags(rank, comm, peer)
            ended = [it.partner for it in posted if it.kind == "receive" and it not in own.active]
            received = [it.tag for it in ended if it.rank == peer]
            if sent or received:
                sums = [sum(map(tag_checksum, tags)) % 2**32 for tags in (sent, received)]
                yield [peer, len(sent), len(received), sent[-1] if sent else 0, *sums]

    def communicator(self, rank, comm):
        sequence = self.sequence(rank, comm)
        return {
            "id": str(comm + 1),
            "members": [[member, member, 1] for member in self.comms[comm]],
            "collectives": len(sequence),
            "last_collectives": [
                known(call=it.call, root=it.peer, bytes=it.size or ANY) for it in sequence[-7:]
            ],
            "tags": sorted(set(self.sent_tags(rank, comm, ANY))),
            "peers": list(self.peers(rank, comm)),
        }

    def save(self, rank, delay):
        """The rank's file, if it is saved that long after the last step."""
        own = self.ranks[rank]
        comms = [comm for comm, members in enumerate(self.comms) if rank in members]

        def described(it):
            fields = known(number=it.number or ANY, large=it.is_large or ANY)
            if it.kind != "collective":
                fields.update(known(peer=it.peer, tag=it.tag))
            return {
                "kind": it.kind,
                "call": it.call,
                "communicator": comms.index(it.comm),
                **fields,
            }

        def error(it):
            where = {"communicator_id": str(it.comm + 1), "number": it.number}
            return {"call": it.call, "text": "MPI_ERR_OTHER", **where}

        held = [it for it in own.posted if it.is_held and it not in own.active]
        mpi = {
            "matched": [
                {**described(it), "peer": it.partner.rank, "tag": it.partner.tag} for it in held
            ],
            "errors": [error(it) for it in own.posted if it.has_failed],
            "phase": "finalising" if own.done == len(own.program) else "running",
            "thread_level": "single",
            "communicators": [self.communicator(rank, comm) for comm in comms],
            "requests": [described(it) for it in own.active if it.call.startswith("MPI_I")],
            "idle_ns": self.now + delay - own.since,
            "calls": [],
        }
        if own.call:
            operations = [described(it) for it in own.call.awaits if it in own.active]
            needs = "any" if own.call.needs_any else "all"
            call = {"thread_id": 1, "call": own.call.name, "needs": needs, "operations": operations}
            if own.call.name == "MPI_Testall":
                call["polled_ns"] = mpi["idle_ns"]
            mpi["calls"].append(call)
        threads = [{"id": 1, "owner": "program", "status": "running"}]
        if self.is_asleep(own):
            threads[0].update(status="blocked", system_call="nanosleep")
        return of_rank(
            rank,
            {},
            world_size=len(self.ranks),
            hosts={self.hosts[rank]: [rank]},
            reason="stall",
            taken_unix_ns=self.now + delay,
            process={"pid": 1, "stall_ns": STALL, "threads": threads},
            mpi=mpi,
        )

    def has_wildcard(self):
        receives = [it for rank in self.ranks for it in rank.posted if it.kind == "receive"]
        return any(ANY in (it.peer, it.tag) for it in receives)


def signature(collective):
    """A call that has failed is the partner of none."""
    return collective.call, collective.peer, collective.size, collective.has_failed


def known(**fields):
    return {name: value for name, value in fields.items() if value != ANY}
