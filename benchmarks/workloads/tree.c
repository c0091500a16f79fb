/* Walks down a search tree on the heap. Built with -O2, little but its calls touches the stack. */
#include <stdio.h>
#include <stdlib.h>

enum { NODES = 1000 };

struct node {
    struct node *child[2];
    unsigned key, visits;
};

static struct node *root;

__attribute__((noipa)) static struct node **place_of(unsigned key)
{
    struct node **link = &root;
    while (*link && (*link)->key != key)
        link = &(*link)->child[key > (*link)->key];
    return link;
}

int main(int argc, char **argv)
{
    unsigned seed = 1, most = 0;
    for (long left = atoi(argv[1]) * 10000L; left > 0; left--) {
        seed = seed * 1664525 + 1013904223;
        unsigned key = (seed >> 12) % NODES;
        struct node **link = place_of(key);
        if (!*link) {
            *link = calloc(1, sizeof **link);
            (*link)->key = key;
        }
        if (++(*link)->visits > most)
            most = (*link)->visits;
    }
    printf("%u\n", most);
}
