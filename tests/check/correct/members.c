/* Pointers to members that rightly reach beyond them, and variables that are still in scope. */
#include <stddef.h>

#include "../support.h"

struct entry { char key[8]; int value; char flag; char note[7]; int last; };

static CALLED void wipe(char *bytes, size_t count)
{
    while (count--)
        *bytes++ = 0;
}

static CALLED int by_key(char *key) { return ((struct entry *)key)->flag + ((struct entry *)key)->value; }

static CALLED void by_note(char *note) { wipe(note - offsetof(struct entry, note), sizeof(struct entry)); }

#define BOTH(member) (wipe((char *)entry, sizeof *entry), wipe(member, 1))

static CALLED void through(struct entry *entry, int i)
{
    ((char *)entry)[i] = entry->key[i - 12];
    wipe(entry->key, entry->flag);
    wipe((char *)entry, strlen(entry->key) + sizeof *entry);
    BOTH(entry->key);
    memset(&entry->key, 0, sizeof *entry);
    memcpy(entry->note, entry->key, 4);
}

struct triple { int a, b, c; };

static CALLED struct triple triple(void) { return (struct triple){1, 2, 3}; }

/* The unused parts of these temporaries are stored just above the array, and never read. */
static CALLED int first(void)
{
    int cells[3] = {0};
    return cells[0] + triple().a;
}

static CALLED int literal(void)
{
    int cells[3] = {0};
    return cells[0] + (struct triple){1, 2, number(3)}.b;
}

static CALLED void unused(void)
{
    int cells[3] = {0};
    triple();
    hide(cells);
}

static void release(int **held) { sink = **held; }

int main(void)
{
    struct entry entry = {"", 1, 2, "", 3};
    unused();
    sink = first() + literal();
    sink = by_key(entry.key);
    by_note(entry.note);
    wipe((char *)&entry + offsetof(struct entry, note), sizeof entry - offsetof(struct entry, note));
    memset(&entry.note, 0, sizeof entry - offsetof(struct entry, note));
    memcpy(entry.key, "1234567", 8);
    entry.key[0] = 0;
    through(&entry, 12);
    for (int turn = 0; turn < 3; turn++) {
        int cell = turn, *held __attribute__((cleanup(release))) = &cell;
        int copy = ({ int inner[2] = {1, 2}, *each = inner; each[turn & 1]; });
        if (*held == copy)
            continue;
        if (turn)
            break;
    }
}
