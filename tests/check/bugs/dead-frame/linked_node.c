/* A list keeps a node that was a local. */
#include "../../support.h"

struct node { struct node *next; int value; };

CALLED void push(struct node *head, int value)
{
#ifdef FIXED
    static struct node node;
#else
    struct node node;
#endif
    node = (struct node){head->next, value};
    head->next = &node;
}

int main(void)
{
    struct node *head = calloc(1, sizeof *head);
    push(head, 1);
    sink = head->next->value; /* BUG */
    free(head);
}
