"""Classes of instructions, by capstone's mnemonics."""

# The starts of the mnemonics that tracer refuses, under the gcc flag that allows them. The first
# match counts. No flag leads to the first group: it belongs in a kernel.
_REFUSED = {
    "": "arpl clac clgi clrssbsy encl getsec int1 invept invlpga invvpid iret lar lcall lds les "
    "lfs lgs ljmp lsl lss pconfig retf rsm setssbsy sgdt sidt skinit sldt smsw stac stgi str "
    "sysenter sysexit sysret verr verw vmcall vmclear vmfunc vmlaunch vmload vmmcall vmptr "
    "vmread vmresume vmrun vmsave vmwrite vmx wruss montmul swapgs xcrypt xsha xstore",
    "-mfma": "vfmadd vfmsub vfnmadd vfnmsub",
    "-mavx": "v",
    "-mavx512f": "k",
    "-m3dnow": "femms pavgusb pf pi2f pmulhrw pswapd",
    "-madx": "adcx adox",
    "-mclflushopt": "clflushopt",
    "-mclwb": "clwb",
    "-mclzero": "clzero",
    "-mfsgsbase": "rdfsbase rdgsbase wrfsbase wrgsbase",
    "-mgfni": "gf2p8",
    "-mlwp": "llwpcb lwp slwpcb",
    "-mmovdir64b": "movdir64b",
    "-mmovdiri": "movdiri",
    "-mmwaitx": "monitorx mwaitx",
    "-mmwait": "monitor mwait",
    "-mpku": "rdpkru wrpkru",
    "-mptwrite": "ptwrite",
    "-mrtm": "xabort xbegin xend xtest",
    "-msha": "sha1 sha256",
    "-mshstk": "incssp rstorssp saveprevssp wrss",
    "-msse4a": "extrq insertq movntsd movntss",
    "-mtbm": "blc blsfill blsic t1mskc tzmsk",
    "-mwaitpkg": "tpause umonitor umwait",
    "-mxsave": "xrstor xsave",
}
_FLAGS = {tuple(starts.split()): flag for flag, starts in _REFUSED.items()}

# Of the SSE instructions with a 16-byte memory operand, only these take any address (Intel SDM
# vol. 2, 2.5, exception types 1, 2 and 4). The other classes have shorter operands.
_UNALIGNED = ("movups", "movupd", "movdqu", "lddqu", "pcmpestr", "pcmpistr", "maskmovdqu")
# capstone gives 16 bytes for these, whose operands are shorter or not accessed.
_MISREPORTED = ("comiss", "comisd", "bnd")
# Saved states are longer than 16 bytes. Unicorn itself checks fxsave's and fxrstor's alignment.
_STATES = ("fldenv", "fnstenv", "fnsave", "frstor", "fxsave", "fxrstor")

OVERREADING = frozenset(
    {"cvtdq2pd", "cvtps2pd", "cvtps2pi", "cvttps2pi", "roundsd", "roundss"}
    | {"punpcklbw", "punpcklwd", "punpckldq"}
)
"""Unicorn loads a whole register's worth for these, and ignores what is past the operand."""


def flag_to_drop(mnemonic: str) -> str | None:
    """None if tracer runs the instruction; empty if it does not, and no flag is to blame."""
    return next((flag for starts, flag in _FLAGS.items() if mnemonic.startswith(starts)), None)


def needs_alignment(mnemonic: str) -> bool:
    """Whether a memory operand of 16 bytes or more must be aligned to 16."""
    return not mnemonic.startswith(_UNALIGNED + _MISREPORTED + _STATES)
