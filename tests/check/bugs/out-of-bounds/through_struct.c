/* The pointer travels in a struct on the heap. */
#include "../../support.h"

struct writer { char *next; };

CALLED void put(struct writer *writer, char letter)
{
    *writer->next++ = letter; /* BUG */
}

int main(void)
{
    char line[6];
    struct writer *writer = malloc(sizeof *writer);
    writer->next = line;
#ifdef FIXED
    for (int i = 0; i < 6; i++)
#else
    for (int i = 0; i < 7; i++)
#endif
        put(writer, 'x');
    free(writer);
}
