/* Each `via_` function calls through a pointer, and may reach `small` or `medium` but never `huge`. */
void *malloc(__SIZE_TYPE__);

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define USES(bytes) volatile char room[bytes]; room[0] = 1; room[bytes - 1] = 2

typedef int action(int);
volatile int choice;

KEEP int small(int n) { USES(200); return n; }
KEEP int medium(int n) { USES(1000); return n + 1; }
KEEP int huge(int n) { USES(50000); return n + 2; }
KEEP void small_note(const char *text, long n) { USES(1000); }

static action *const table[] = {small, medium, small};
static action *const other_table[] = {huge, small};
static const struct command { const char *name; long number; action *run; } commands[] = {
    {"a", 1, small}, {"b", 2, medium},
};
struct sink { int count; void (*note)(const char *, long); };
static action *stored, *other_stored = huge;

KEEP int via_table(int n) { return table[n](n) + 1; }
KEEP int via_records(int n) { return commands[n].run(n) + 1; }
KEEP int via_local(int n) { action *run = n ? medium : small; return run(n) + 1; }
KEEP int via_tail_call(int n) { return table[n](n); }

KEEP int apply(action *run, int n) { return run(n) + 1; }
KEEP int pass_on(int n, action *run) { return apply(run, n) + 1; }
KEEP int via_argument(int n) { return pass_on(n, medium) + apply(small, n); }

KEEP void store(action *run) { stored = run; }
KEEP int via_variable(int n) { return stored(n) + 1; }

KEEP action *pick(int n) { return n ? medium : small; }
KEEP int via_result(int n) { return pick(n)(n) + 1; }

KEEP int via_loop(int n) {
    for (action *const *run = table; run < table + n + 1; run++) n += (*run)(0) & 0;
    return n;
}

KEEP int via_type(struct sink *sink) { sink->note("x", 1); return 1; }

KEEP int via_switch(int n) {
    action *run = small;
    switch (n) {
    case 0: choice = 7; break;
    case 1: run = medium; /* falls through */
    case 2: choice += 3; break;
    case 3: choice ^= 9; break;
    case 4: choice *= 5; break;
    case 5: choice -= 11; break;
    case 6: choice /= 3; break;
    }
    return run(n) + 1;
}

/* These may reach `huge`, though a careless reading would not say so. */
static action *aliased = small;
KEEP void overwrite(action **place) { *place = huge; }
KEEP int hidden_in_variable(int n) { overwrite(&aliased); return aliased(n) + 1; }
KEEP int hidden_in_local(int n) { action *run = small; overwrite(&run); return run(n) + 1; }
KEEP int hidden_in_array(int n) {
    action *volatile runs[2] = {small, small};
    runs[n] = huge;
    return runs[1](n) + 1;
}
KEEP int hidden_by_bias(long n) { return other_table[n - 1](0) + 1; }

#if __STDC_HOSTED__
#define ALLOCATE malloc
#else
struct sink *volatile given;
#define ALLOCATE(size) given
#endif

int main(void) {
    int one = choice + 1;
    struct sink *sink = ALLOCATE(sizeof *sink);
    sink->note = small_note;
    store(small);
    store(medium);
    via_table(one), via_records(one), via_local(one), via_tail_call(one), via_argument(one);
    via_variable(one), via_result(one), via_loop(one), via_type(sink), via_switch(one);
    hidden_in_variable(one), hidden_in_local(one), hidden_in_array(one), hidden_by_bias(one);
    apply(huge, one), other_stored(one);
    return 0;
}
