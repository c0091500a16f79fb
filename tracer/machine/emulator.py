"""One Unicorn engine, through its C interface. The numbers are those of unicorn.h and x86.h."""

import ctypes
import mmap
from ctypes import byref, c_bool, c_int, c_size_t, c_uint64, c_void_p

from tracer.errors import TracerError
from tracer.machine import library
from tracer.machine.arena import require_addresses
from tracer.machine.cpu_state import CpuState

INVALID_INSTRUCTION = 10
"""The status of a run that reached one."""

# Offsets in Unicorn 2.1.4's `struct uc_struct` (include/uc_priv.h). proof.py checks them.
_INVALID_ADDR = 0x588
_NO_EXIT_REQUEST = 0x7F2
_SKIP_SYNC_PC_ON_EXIT = 0x3A32
_RAM_BLOCK_HOST = 8
"""In `struct RAMBlock` (qemu/include/exec/ramblock.h). `move` checks it."""

_X86 = 4
_USE_EXITS, _REMOVE_CACHE, _TB_FLUSH, _TLB_FLUSH, _TLB_TYPE, _BUFFER_SIZE = 4, 9, 10, 11, 12, 13
_VIRTUAL_TLB = 1
_SYSCALL = 699
_MARK = 0x5AC3_17E9
_UNASSIGNED_CPU_INDEX = -1
_SEARCH_BYTES = 0x9000


class Register:
    CS, DS, EAX, EFLAGS, ES, FPSW, RIP, SS = 11, 17, 19, 25, 28, 31, 41, 49
    FP7, R15, XMM15, GDTR, FPCW, FPTAG, MXCSR = 89, 113, 137, 243, 246, 247, 249
    FS_BASE, GS_BASE, FIP, FDP = 250, 251, 254, 256


class Hook:
    INTR, INSN, CODE, BLOCK = 1, 2, 4, 8
    MEM_WRITE_PROT, MEM_READ, MEM_WRITE, TLB_FILL = 1 << 8, 1 << 10, 1 << 11, 1 << 17


class Emulator:
    """It takes `code_bytes` of address space for translated code, until `close`."""

    def __init__(self, word: int, code_bytes: int) -> None:
        self._library = library.load()
        _require_code_memory(code_bytes)
        self._engine = c_void_p()
        if self._library.uc_open(_X86, word, byref(self._engine)):
            raise library.unfit("it cannot emulate x86")
        self.handle = self._engine.value or 0
        self._control(_BUFFER_SIZE, code_bytes)
        self._control(_USE_EXITS, True)
        self.state = self._find_state()
        self.fault_address = c_uint64.from_address(self.handle + _INVALID_ADDR)
        """That of the last page fault. The page hook is told only its page."""
        self.omits_checks = c_bool.from_address(self.handle + _NO_EXIT_REQUEST)
        """While set, code is translated without a look for a halt after each access."""
        self.pc_is_known = c_bool.from_address(self.handle + _SKIP_SYNC_PC_ON_EXIT)
        """While set, Unicorn does not search for the PC of each hooked access."""

    def close(self) -> None:
        self._call("uc_close")
        # These were views of the memory that is now free.
        del self._engine, self.state, self.fault_address, self.omits_checks, self.pc_is_known

    def address_of(self, field: str) -> int:
        """The host address of a field of `state`."""
        return ctypes.addressof(self.state) + int(getattr(CpuState, field).offset)

    def context_size(self) -> int:
        """The size of the whole CPU state, of which `state` is the head, plus a short header."""
        return int(self._library.uc_context_size(self._engine))

    def write_register(self, register: int, value: int) -> None:
        self._call("uc_reg_write", register, value.to_bytes(32, "little"))

    def map(self, address: int, size: int, protection: int, host: int) -> None:
        self._call("uc_mem_map_ptr", c_uint64(address), c_uint64(size), protection, c_void_p(host))

    def move(self, old: int, new: int) -> None:
        """Back a region by other host memory. Unlike mapping it anew, this keeps its code."""
        shape = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_bool, c_void_p)
        find = shape(library.function("qemu_ram_block_from_host_x86_64"))
        block = find(self.handle, old, False, byref(c_uint64()))
        host = c_uint64.from_address(block + _RAM_BLOCK_HOST) if block else c_uint64()
        if host.value != old:
            raise library.unfit("its memory blocks are not as tracer expects")
        host.value = new

    def ask_for_pages(self) -> None:
        """From now on, the TLB_FILL hook translates addresses."""
        self._control(_TLB_TYPE, _VIRTUAL_TLB)

    def add_hook(self, kind: int, callback: int, data: int, first: int = 1, last: int = 0) -> int:
        """By default it covers every address. An INSN hook is for `syscall`."""
        hook = c_size_t()
        arguments = c_void_p(callback), c_void_p(data), c_uint64(first), c_uint64(last)
        self._call("uc_hook_add", byref(hook), kind, *arguments, c_int(_SYSCALL))
        return hook.value

    def remove_hook(self, hook: int) -> None:
        self._call("uc_hook_del", c_size_t(hook))

    def run(self, pc: int) -> int:
        """Gives Unicorn's status. The recorder's compiled hooks make this call themselves."""
        zero = c_uint64()
        return int(self._library.uc_emu_start(self._engine, c_uint64(pc), zero, zero, zero))

    def drop_code(self, start: int, end: int) -> None:
        """Discard the translations of a range that starts in executable memory."""
        self._control(_REMOVE_CACHE, start, end)

    def drop_all_code(self) -> None:
        self._control(_TB_FLUSH)

    def drop_pages(self) -> None:
        """Discard Unicorn's copy of the page table."""
        self._control(_TLB_FLUSH)

    def _control(self, kind: int, *values: int) -> None:
        self._call("uc_ctl", kind | len(values) << 26 | 1 << 30, *map(c_uint64, values))

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(self._engine, *arguments):
            raise RuntimeError(f"Unicorn's {name} failed with status {status}")

    def _find_state(self) -> CpuState:
        """The state starts with eax, somewhere within QEMU's CPU object."""
        get_cpu = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_int)
        self.write_register(Register.EAX, _MARK)
        cpu = get_cpu(library.function("qemu_get_cpu_x86_64"))(self.handle, _UNASSIGNED_CPU_INDEX)
        offset = ctypes.string_at(cpu, _SEARCH_BYTES if cpu else 0).find(
            _MARK.to_bytes(8, "little")
        )
        self.write_register(Register.EAX, 0)
        if offset < 0:
            self._call("uc_close")
            raise library.unfit("its registers are not where tracer looks for them")
        return CpuState.from_address(cpu + offset)


def forbidden(reason: str | None) -> TracerError:
    return TracerError(
        f"this system does not let tracer generate code: {reason}",
        "The emulator needs memory that is both writable and executable. Run it outside the "
        "policy that forbids this: PR_SET_MDWE, systemd's MemoryDenyWriteExecute or SELinux's "
        "deny_execmem.",
    )


def _require_code_memory(size: int) -> None:
    """Unicorn ends the whole process if it cannot map its buffer or allocate, so try that first."""
    require_addresses(size)
    access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    try:
        mmap.mmap(-1, size, mmap.MAP_PRIVATE, access).close()
    except OSError as error:
        raise forbidden(error.strerror) from error
