#include "show.h"
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/shm.h>
#include <sys/wait.h>

#define CHILD(...) ({ if (!fork()) { __VA_ARGS__; exit(0); } })

struct shared {
    pthread_mutex_t mutex;
    sem_t ready;
    int count;
};

static void *map(int file, size_t size)
{
    return mmap(NULL, size, 3, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
}

static void count(struct shared *shared)
{
    for (int turn = 0; turn < 200; turn++) {
        pthread_mutex_lock(&shared->mutex);
        int old = shared->count;
        sched_yield();
        shared->count = old + 1;
        pthread_mutex_unlock(&shared->mutex);
    }
}

static void anonymous(void)
{
    struct shared *shared = map(-1, 8192);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->mutex, &attributes);
    sem_init(&shared->ready, 1, 0);
    CHILD(count(shared));
    CHILD(shared = mremap(shared, 8192, 8192, MREMAP_MAYMOVE | MREMAP_FIXED, map(-1, 8192));
          count(shared));
    count(shared), wait(NULL), wait(NULL);
    SHOW(shared->count);
    CHILD(pthread_mutex_lock(&shared->mutex); sem_post(&shared->ready); usleep(5000));
    sem_wait(&shared->ready);
    SHOW(pthread_mutex_lock(&shared->mutex));
    wait(NULL);
    CHILD(munmap(shared, 8192));
    wait(NULL);
    SHOW(shared->count);
}

static void named(void)
{
    char text[8] = "";
    int file = open("shared", O_RDWR | O_CREAT, 0644);
    ftruncate(file, 8192);
    char *mine = map(file, 8192), *again = map(file, 4096);
    strcpy(mine, "one");
    SHOW(puts(again) > 0);
    CHILD(munmap(mine, 8192); strcat(map(open("shared", O_RDWR), 4096), "two");
          pwrite(file, "three", 5, 4096));
    wait(NULL);
    SHOW(printf("%s %s\n", mine, mine + 4096));
    mine[0] = 'O';
    CHILD(munmap(mine, 8192); munmap(again, 4096); read(file, text, 7); puts(text));
    wait(NULL);

    char name[32];
    sprintf(name, "/sharing-%d", getpid());
    sem_t *semaphore = sem_open(name, O_CREAT, 0600, 0);
    CHILD(sem_close(semaphore); usleep(5000); sem_post(sem_open(name, 0)));
    SHOW(sem_wait(semaphore));
    sem_unlink(name), wait(NULL);
}

static void segments(void)
{
    struct shmid_ds status;
    int identity = shmget(IPC_PRIVATE, 5000, 0600), *first = shmat(identity, NULL, 0);
    SHOW(shmctl(identity, IPC_RMID, NULL));
    CHILD(first[0] = 1; shmdt(first); ((int *)shmat(identity, NULL, 0))[1100] = 2);
    wait(NULL);
    SHOW(first[0] * 10 + first[1100]);
    SHOW(shmctl(identity, IPC_STAT, &status));
    SHOW(status.shm_segsz + status.shm_nattch + (status.shm_cpid == getpid()));
    SHOW(status.shm_perm.mode);
    SHOW(shmdt(first + 1024));
    SHOW(shmdt(first));
    SHOW(shmat(identity, NULL, 0));
}

static void descriptors(void)
{
    int file = open("given.txt", O_RDWR), counter = eventfd(0, 0), ends[2];
    struct flock lock = {.l_type = F_WRLCK};
    pid_t parent = getpid();
    eventfd_t value;
    fcntl(file, F_SETLK, &lock), flock(file, LOCK_EX);
    CHILD(SHOW(fcntl(file, F_SETLK, &lock)); SHOW(flock(file, LOCK_EX | LOCK_NB));
          SHOW(flock(open("given.txt", O_RDWR), LOCK_EX | LOCK_NB));
          SHOW(fcntl(file, F_GETLK, &lock) + (lock.l_pid == parent));
          eventfd_write(counter, 5); SHOW(fcntl(file, F_SETLKW, &lock)));
    eventfd_read(counter, &value);
    close(file), wait(NULL);
    SHOW(value);

    static char bytes[200000];
    long total = 0, count;
    int status;
    pipe(ends);
    CHILD(close(ends[0]); for (;;) write(ends[1], bytes, sizeof bytes));
    close(ends[1]);
    while (total < 500000 && (count = read(ends[0], bytes, 1000)) > 0)
        total += count;
    close(ends[0]), wait(&status);
    SHOW(status);
}

int main(void) { anonymous(), named(), segments(), descriptors(); }
