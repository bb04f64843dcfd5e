"""A simple model of MPI. It runs random programs, and gives saves as the watchdog would.

A send ends at once or waits for its receive. A broadcast or a reduction may end before all ranks
have come, as far as MPI allows. Every call that can end does so before time moves on.
"""

from dataclasses import dataclass, field

from profiles import SECOND, of_rank

ANY = -1
STALL = 4 * SECOND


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


@dataclass
class Call:
    name: str
    starts: list = field(default_factory=list)
    awaits: list = field(default_factory=list)
    needs_any: bool = False


def tag_checksum(tag):
    product = (tag + 1) * 0x9E3779B1 % 2**32
    return (product ^ product >> 15) * 0x85EBCA6B % 2**32


def random_job(random):
    """Returns communicators and a program for each rank. They are right but for a few mistakes."""
    size = random.randint(2, 5)
    comms = [list(range(size))]
    comms += [sorted(random.sample(range(size), random.randint(2, size))) for _ in range(2)]
    programs = [[] for _ in range(size)]
    requests = [[] for _ in range(size)]

    def wait(rank):
        if random.random() < 0.4:
            calls = [Call("MPI_Waitany", [], requests[rank], True) for _ in requests[rank]]
        else:
            calls = [Call("MPI_Waitall", [], requests[rank])]
        programs[rank] += calls
        requests[rank] = []

    def add(rank, name, operation):
        operation.rank, operation.call = rank, name
        if name.startswith("MPI_I"):
            requests[rank].append(operation)
        programs[rank].append(Call(name, [operation], [] if "MPI_I" in name else [operation]))
        if requests[rank] and random.random() < 0.3:
            wait(rank)

    for _ in range(random.randint(2, 10)):
        comm = random.randrange(len(comms))
        is_eager = random.random() < 0.5
        if random.random() < 0.3:
            name = random.choice(["Barrier", "Allreduce", "Ibarrier", "Bcast", "Reduce"])
            root = random.choice(comms[comm]) if name in ("Bcast", "Reduce") else ANY
            for rank in comms[comm]:
                add(rank, f"MPI_{name}", Operation("collective", comm, root, is_eager=is_eager))
            continue
        sender, receiver = random.sample(comms[comm], 2)
        tag = random.randrange(2)
        send = Operation("send", comm, receiver, tag, is_eager=is_eager)
        add(sender, random.choice(["MPI_Send", "MPI_Isend"]), send)
        source, tag = (ANY if random.random() < 0.2 else value for value in (sender, tag))
        receive = Operation("receive", comm, source, tag)
        add(receiver, random.choice(["MPI_Recv", "MPI_Irecv"]), receive)

    for rank in range(size):
        wait(rank)
        add(rank, "MPI_Barrier", Operation("collective", 0))
    for _ in range(random.randrange(4)):
        program = random.choice(programs)
        place = random.randrange(len(program))
        if program[place].starts and program[place].awaits:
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
    def __init__(self, random):
        self.random = random
        self.comms, programs = random_job(random)
        self.ranks = [Rank(program) for program in programs]
        self.now = 0
        self.unmatched = []

    def sequence(self, rank, comm):
        posted = self.ranks[rank].posted
        return [it for it in posted if it.kind == "collective" and it.comm == comm]

    def calls_at(self, comm, number):
        """The call and root of each member that has begun that collective."""
        sequences = {rank: self.sequence(rank, comm)[number - 1 :] for rank in self.comms[comm]}
        return {rank: (rest[0].call, rest[0].peer) for rank, rest in sequences.items() if rest}

    def has_mismatch(self):
        collectives = [it for rank in self.ranks for it in rank.posted if it.kind == "collective"]
        return any(len(set(self.calls_at(it.comm, it.number).values())) > 1 for it in collectives)

    def is_complete(self, operation):
        if operation.kind != "collective":
            return operation.is_eager or operation.partner is not None
        needed = self.comms[operation.comm]
        if operation.is_eager and operation.call == "MPI_Bcast":
            needed = [operation.peer]
        if operation.is_eager and operation.call == "MPI_Reduce":
            needed = needed if operation.peer == operation.rank else []
        calls = self.calls_at(operation.comm, operation.number)
        return all(calls.get(rank) == (operation.call, operation.peer) for rank in needed)

    def post(self, operation):
        rank = self.ranks[operation.rank]
        rank.posted.append(operation)
        rank.active.append(operation)
        if operation.kind == "collective":
            operation.number = len(self.sequence(operation.rank, operation.comm))
            return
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
        if not free:
            return False
        rank = self.random.choice(free)
        rank.call, rank.since = rank.program[rank.done], self.now
        for operation in rank.call.starts:
            self.post(operation)
        for rank in self.ranks:
            if rank.call:
                self.try_to_end_call(rank)
        return True

    def peers(self, rank, comm):
        own = self.ranks[rank]
        for peer in self.comms[comm]:
            posted = [it for it in own.posted if it.comm == comm]
            sent = [it.tag for it in posted if it.kind == "send" and it.peer == peer]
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
            "last_collectives": [known(call=it.call, root=it.peer) for it in sequence[-7:]],
            "peers": list(self.peers(rank, comm)),
        }

    def save(self, rank, delay):
        """The rank's file, if it is saved that long after the last step."""
        own = self.ranks[rank]
        comms = [comm for comm, members in enumerate(self.comms) if rank in members]

        def described(it):
            fields = {"number": it.number} if it.number else known(peer=it.peer, tag=it.tag)
            return {
                "kind": it.kind,
                "call": it.call,
                "communicator": comms.index(it.comm),
                **fields,
            }

        mpi = {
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
            mpi["calls"].append(call)
        threads = [{"id": 1, "owner": "program", "status": "running"}]
        return of_rank(
            rank,
            {},
            world_size=len(self.ranks),
            reason="stall",
            taken_unix_ns=self.now + delay,
            process={"pid": 1, "stall_ns": STALL, "threads": threads},
            mpi=mpi,
        )

    def has_unreceived_message(self):
        """Whether a waiting rank has been sent more than its waits have completed."""
        sends = [it for rank in self.ranks for it in rank.posted if it.kind == "send"]
        return any(not it.partner or it.partner in self.ranks[it.peer].active for it in sends)


def known(**fields):
    return {name: value for name, value in fields.items() if value != ANY}
