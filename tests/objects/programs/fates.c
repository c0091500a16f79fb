#include <stdlib.h>

struct node { int value; struct node *next; };
struct point { int x, y; } origin = {3, 4};
int table[4] = {10, 20, 30, 40}, counter, *dangling;

__attribute__((noipa)) struct node *push(struct node *head, int value) {
    struct node *n = malloc(sizeof *n);
    n->value = value;
    n->next = head;
    counter++;
    return n;
}

__attribute__((noipa)) void escape(void) {
    int local = 1;
    dangling = &local;
}

int main(void) {
    int *y = &origin.y, *third = &table[2];
    struct node *head = NULL, *dead, *unset = malloc(sizeof *unset);
    for (int i = 1; i <= 4; i++)
        head = push(head, 10 * i);
    *third += *y; /* built */
    dead = head;
    head = head->next;
    free(dead);
    dead->value = 5;
    head->next = NULL;
    escape();
    return head->value != 30; /* broken */
}
