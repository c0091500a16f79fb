#include <stdlib.h>

struct node { int value; struct node *next; };
int pushed;

struct node *push(struct node *head, int value)
{
    struct node *n = malloc(sizeof *n);
    n->value = value;
    n->next = head;
    pushed++;
    return n;
}

int main(void)
{
    struct node *head = NULL;
    for (int i = 1; i <= 3; i++)
        head = push(head, 10 * i);
    struct node *old = head;
    head = head->next;
    free(old);
    head->next = NULL;
    return 0;
}
