/* A hash table of linked nodes. Built with -O2, it spends most of its time in malloc and free. */
#include <stdio.h>
#include <stdlib.h>

enum { BUCKETS = 1 << 14, KEYS = 1 << 16 };

struct node {
    struct node *next;
    unsigned key;
};

static struct node *table[BUCKETS];

__attribute__((noipa)) static int toggle(unsigned key)
{
    struct node **link = &table[key % BUCKETS];
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    struct node *found = *link;
    if (found) {
        *link = found->next;
        free(found);
        return -1;
    }
    *link = malloc(sizeof **link);
    **link = (struct node){NULL, key};
    return 1;
}

int main(int argc, char **argv)
{
    unsigned seed = 1;
    long held = 0;
    for (long left = atoi(argv[1]) * 10000L; left > 0; left--) {
        seed = seed * 1664525 + 1013904223;
        held += toggle((seed >> 12) % KEYS);
    }
    printf("%ld\n", held);
}
