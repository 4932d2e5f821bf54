"""The state of the emulated machine: its settings, what is current, and a record of what was asked of it."""

import threading
from dataclasses import dataclass, field


@dataclass
class Record:
    waits: int = 0  # how often the host waited for the device
    bytes_to_host: int = 0
    bytes_to_device: int = 0
    allocations: int = 0
    launches: list = field(default_factory=list)  # of (kernel name, device, stream address)
    orderings: list = field(default_factory=list)  # of (the stream that waits, the stream waited for)


class _Current(threading.local):
    def __init__(self):
        self.device = 0
        self.streams = {}  # by device
        self.entered = {}  # by device, the streams of the open `with` blocks


@dataclass
class Machine:
    reversed: bool = False
    sanitizer: str | None = None
    mutation: tuple[str, str] | None = None  # some text in the kernels, and what to put in its place
    has_driver: bool = True
    has_compiler: bool = True
    allocations_left: float = float("inf")
    record: Record = field(default_factory=Record)
    current: _Current = field(default_factory=_Current)

    def reset(self, **settings):
        self.__init__(**settings)

    def new_record(self):
        self.record = Record()
        return self.record


MACHINE = Machine()
