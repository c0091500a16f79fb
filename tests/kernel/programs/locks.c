#include "show.h"
#include <semaphore.h>
#include <sys/file.h>

static int first, second;
static sem_t locked;

static int set(int file, int command, int type, int start, int length)
{
    struct flock64 lock = {type, SEEK_SET, start, length};
    return fcntl64(file, command, &lock);
}

static void list(int file, int command)
{
    for (int at = 0; at < 40; at += 5) {
        struct flock64 lock = {F_WRLCK, SEEK_SET, at, 1};
        fcntl64(file, command, &lock);
        printf("%d:%d,%d+%d,%d ", at, lock.l_type, (int)lock.l_start, (int)lock.l_len,
               lock.l_pid == getpid() ? 1 : lock.l_pid);
    }
    puts("");
}

static void *unlock_later(void *unused)
{
    usleep(20000);
    puts("unlocking");
    flock(first, LOCK_UN);
    while (sem_wait(&locked)) {}
    usleep(20000);
    puts("closing");
    close(first);
}

int main(void)
{
    first = open("given.txt", O_RDWR);
    link("given.txt", "alias");
    second = open("alias", O_RDWR);
    SHOW(flock(first, LOCK_SH) + flock(second, LOCK_SH));
    SHOW(flock(second, LOCK_EX | LOCK_NB));
    SHOW(flock(first, LOCK_EX | LOCK_NB));
    SHOW(flock(dup(first), LOCK_EX | LOCK_NB));
    close(second + 1);
    SHOW(flock(second, LOCK_SH | LOCK_NB));
    SHOW(flock(second, 0));

    SHOW(set(first, F_SETLK64, F_WRLCK, 0, 20));
    SHOW(set(second, F_SETLK64, F_RDLCK, 5, 5));
    SHOW(set(first, F_SETLK64, F_WRLCK, 20, 5) + set(first, F_SETLK64, F_UNLCK, 15, 1));
    SHOW(set(first, F_SETLK64, F_RDLCK, 35, -5));
    list(first, F_GETLK64), list(first, F_OFD_GETLK);
    SHOW(set(first, F_OFD_SETLK, F_RDLCK, 0, 1));
    SHOW(set(first, F_OFD_SETLK, F_RDLCK, 30, 0));
    SHOW(set(first, F_SETLK64, F_RDLCK, -1, 1));
    SHOW(set(first, F_SETLK64, 7, 0, 1));
    int reader = open("given.txt", O_RDONLY);
    SHOW(set(reader, F_SETLK64, F_WRLCK, 0, 1));
    close(reader);
    list(second, F_GETLK64), list(second, F_OFD_GETLK);
    struct flock narrow = {F_WRLCK, SEEK_END, 0, 0};
    SHOW(fcntl(second, F_GETLK, &narrow) + narrow.l_start);
    SHOW(lockf(second, F_TLOCK, 0));

    interrupt_in(5, 0);
    SHOW(flock(second, LOCK_EX));
    pthread_t other;
    sem_init(&locked, 0, 0);
    pthread_create(&other, NULL, unlock_later, NULL);
    interrupt_in(5, SA_RESTART);
    puts(flock(second, LOCK_EX) ? "failed" : "locked");
    sem_post(&locked);
    SHOW(set(second, F_OFD_SETLKW, F_WRLCK, 0, 0));
    pthread_join(other, NULL);
}
