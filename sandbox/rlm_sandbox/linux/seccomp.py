"""Builds and installs the seccomp filter: a list of allowed system calls, with everything else refused."""

import ctypes
import errno
import os
import struct
import sys
from collections.abc import Iterable

from rlm_sandbox.linux import syscalls
from rlm_sandbox.linux.kernel import call

Program = list[tuple[int, int, int, int]]

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x45, 0x06
_ALLOW: Program = [(_RETURN, 0, 0, 0x7FFF0000)]
_KILL: Program = [(_RETURN, 0, 0, 0x80000000)]
_REFUSE: Program = [(_RETURN, 0, 0, 0x50000 | errno.EPERM)]
_UNKNOWN: Program = [(_RETURN, 0, 0, 0x50000 | errno.ENOSYS)]
_NO_TERMINAL: Program = [(_RETURN, 0, 0, 0x50000 | errno.ENOTTY)]

_SET_FILTER = 1
_FIRST_RECENT_CALL = 424
_WORD = 0xFFFFFFFF

_CLONE_NAMESPACES = 0x7E020000
_AF_UNIX = _SOCK_STREAM = 1
# FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_IOCTLS = (0x541B, 0x5421, 0x5450, 0x5451)
# Duplication, flags and locks. The rest can aim a signal at another process, or watch a folder.
_FCNTLS = (0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030)


def install(*, signals_confined: bool) -> None:
    """Installs the seccomp filter in this process.

    Unless something else confines signals, the filter allows them only to this process and its whole group.
    """
    if sys.platform != "linux":
        raise OSError("the system call filter needs Linux")
    machine = os.uname().machine
    if machine not in syscalls.MACHINES or struct.calcsize("P") != 8:
        raise OSError(f"the system call filter needs a 64-bit Python on x86_64 or aarch64, and this is {machine}")
    _load(machine, _build(machine, os.getpid(), signals_confined))


def _build(machine: str, pid: int, signals_confined: bool) -> Program:
    rules = {
        "open": _open(1),
        "openat": _open(2),
        "ioctl": _one_of(1, _IOCTLS, otherwise=_NO_TERMINAL),
        "fcntl": _one_of(1, _FCNTLS),
        # asyncio needs a pair. A datagram pair could send to any named socket.
        "socketpair": [_argument(0), (_IF_EQUAL, 1, 0, _AF_UNIX), *_REFUSE, *_one_of(1, [_SOCK_STREAM], mask=0xF)],
        "prlimit64": _one_of(0, [0]),
        "clone": [_argument(0), (_IF_ANY_BIT, 0, 1, _CLONE_NAMESPACES), *_REFUSE, *_ALLOW],
        "fork": _ALLOW,
        "vfork": _ALLOW,
        "kill": _ALLOW if signals_confined else _one_of(0, [0, pid, -pid & _WORD]),
        "tkill": _ALLOW if signals_confined else _one_of(0, [pid]),
        "tgkill": _ALLOW if signals_confined else _one_of(0, [pid]),
        "seccomp": _REFUSE,
    }
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, syscalls.MACHINES[machine][1]), *_KILL, (_LOAD, 0, 0, 0)]
    for name, number in syscalls.conditional(machine).items():
        program += [(_IF_EQUAL, 0, len(rules[name]), number), *rules[name]]
    for number in syscalls.always_allowed(machine).values():
        program += [(_IF_EQUAL, 0, 1, number), *_ALLOW]
    # Told that clone3 or openat2 does not exist, the C library uses the older call, whose arguments a filter can see.
    return [*program, (_IF_AT_LEAST, 0, 1, _FIRST_RECENT_CALL), *_UNKNOWN, *_REFUSE]


def _argument(index: int) -> tuple[int, int, int, int]:
    """Loads the low half, which is all that the kernel reads of the arguments tested here."""
    return (_LOAD, 0, 0, 16 + 8 * index)


def _one_of(index: int, values: Iterable[int], mask: int = _WORD, otherwise: Program = _REFUSE) -> Program:
    program = [_argument(index), (_AND, 0, 0, mask)]
    for value in values:
        program += [(_IF_EQUAL, 0, 1, value), *_ALLOW]
    return program + otherwise


def _open(index: int) -> Program:
    """Filter code that allows only safe flags for opening a file.

    Landlock before Linux 6.2 lets O_RDONLY | O_TRUNC empty a file, and it never checks access mode 3.
    """
    modes = (os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_TRUNC, os.O_RDWR | os.O_TRUNC)
    return _one_of(index, modes, mask=3 | os.O_TRUNC)


def _load(machine: str, program: Program) -> None:
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *instruction) for instruction in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    call("syscall", syscalls.conditional(machine)["seccomp"], _SET_FILTER, 0, header)
