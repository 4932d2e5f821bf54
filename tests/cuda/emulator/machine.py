"""The state of the emulated machine: its settings, what is current, and a record of what was asked of it."""

import threading
from dataclasses import dataclass, field


@dataclass
class Record:
    waits: int = 0  # how often the host waited for the device
    bytes_to_host: int = 0
    bytes_to_device: int = 0
    allocations: int = 0
    downloads: list = field(default_factory=list)  # of (the array's device, the address of the stream waited for)
    launches: list = field(default_factory=list)  # of (kernel name, device, stream address)
    orderings: list = field(default_factory=list)  # of (the stream that waits, the stream waited for)
    work: list = field(default_factory=list)  # of (kernel name, `Work`), when the sanitizer is "work"
    guarded: set = field(default_factory=set)  # of (a block's address, a stream that must finish before its reuse)


class _Current(threading.local):
    def __init__(self):
        self.device = 0
        self.streams = {}  # by device
        self.entered = {}  # by device, the streams of the open `with` blocks
        self.allocator = None  # in place of CuPy's pool


@dataclass
class Machine:
    reversed: bool = False
    sanitizer: str | None = None
    mutation: tuple[str, str] | None = None  # some text in the kernels, and what to put in its place
    has_driver: bool = True
    has_compiler: bool = True
    can_pin: bool = True
    allocations_left: float = float("inf")  # in CuPy's pool
    torch_allocations_left: float = float("inf")  # in PyTorch's, which neither lends to CuPy's nor borrows from it
    capturing: set = field(default_factory=set)  # the addresses of the streams that are recording a graph
    uploads: list = field(default_factory=list)  # of (pinned array, its bytes when a copy of it was queued)
    devices: dict = field(default_factory=dict)  # by address, of the arrays that gave out their interface
    record: Record = field(default_factory=Record)
    current: _Current = field(default_factory=_Current)

    def reset(self, **settings):
        self.__init__(**settings)

    def wait(self):
        """Make the host wait for the device. Only now is a queued copy sure to have read its source."""
        if self.capturing:
            raise RuntimeError("The operation is not permitted when a stream is capturing.")
        self.record.waits += 1
        uploads, self.uploads = self.uploads, []
        if any(source.tobytes() != queued for source, queued in uploads):
            raise RuntimeError("Pinned memory was overwritten while a copy of it to the device was still queued.")

    def new_record(self):
        self.record = Record()
        return self.record


MACHINE = Machine()
