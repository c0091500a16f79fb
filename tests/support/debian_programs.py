"""Real programs from Debian's packages, each with a job whose size can be scaled."""

import random
from dataclasses import dataclass

import tracer
from tests.support.programs import run_native
from tests.support.totals import unchanged

_SQL = """
    create table t as
        with recursive c(n) as (select 1 union all select n + 1 from c where n < {n}00)
        select n, printf('%x', n * n) as name, n / 7.0 as part from c;
    create index by_name on t(name);
    select length(name), count(*), sum(part) from t group by 1;"""
_LUA = """
    local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
    local t = {{}}
    for i = 1, {n}0 do t[i] = ("%5.2f"):format(fib(i % 14) * math.sin(i)) end
    table.sort(t)
    print(t[1], t[#t], coroutine.wrap(function() coroutine.yield(pcall(error, "x")) end)())"""
_PYTHON = """
table = {{str(n): n ** 0.5 for n in range({n}00)}}
print(sorted(repr(table).split(","))[-1], sum(table.values()))"""


@dataclass(frozen=True)
class Job:
    program: str
    arguments: tuple[str, ...]
    """`{n}` stands for the scale."""

    def __str__(self):
        return self.program

    def words(self, scale):
        return [argument.format(n=scale) for argument in self.arguments]

    def native(self, scale):
        result = run_native(f"/usr/bin/{self.program}", *self.words(scale), stdin=text(scale))
        assert result.returncode == 0 and result.stdout, result.stderr
        return result.stdout

    def traced(self, scale, **options):
        path = f"/usr/bin/{self.program}"
        trace = tracer.run(path, args=self.words(scale), stdin=text(scale), **options)
        assert trace.status == 0, (trace.outcome, trace.stderr, trace.recording.notes)
        return unchanged(trace)


def text(scale):
    """Lines of two numbers, which every job reads or ignores."""
    chance = random.Random(0)
    return b"".join(b"%d + %d\n" % (chance.randrange(999), n) for n in range(100 * scale))


JOBS = (
    Job("lua5.4", ("-e", _LUA)),
    Job("python3", ("-S", "-c", _PYTHON)),
    Job("perl", ("-ne", "$n{{$1}}++ while /(\\d\\d)/g; END {{ print map qq($n{{$_}} ), 10..99 }}")),
    Job("sqlite3", (":memory:", _SQL)),
    Job("gawk", ("{{ s[$1 % 10] += sqrt($3) }} END {{ for (i = 0; i < 10; i++) print s[i] }}",)),
    Job("bc", ("-l",)),
    Job("sed", ("-E", "s/([0-9]+) . ([0-9]+)/\\2:\\1/")),
    Job("sort", ("-n",)),
    Job("xz", ("-3", "--threads=2", "--block-size=64K")),
)
