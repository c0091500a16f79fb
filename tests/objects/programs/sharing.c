#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct node { int value; struct node *next; } *heads[2];
int by_vfork;

void *work(void *which) {
    for (int i = 0; i < 600; i++) {
        struct node *n = malloc(sizeof *n);
        *n = (struct node){i, heads[(long)which]};
        heads[(long)which] = n;
    }
    return NULL;
}

void in_child(void) {}
void in_parent(void) {}

int main(void) {
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    if (!fork()) {
        heads[0]->value = -1;
        heads[1] = calloc(1, sizeof **heads);
        in_child();
        _exit(0);
    }
    wait(NULL);
    if (!vfork()) {
        by_vfork = 7;
        _exit(0);
    }
    in_parent();
}
