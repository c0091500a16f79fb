#include "show.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>

static int watcher, ends[2];

static int watch(int operation, int file, int events)
{
    return epoll_ctl(watcher, operation, file, &(struct epoll_event){events, {.fd = file}});
}

static int next(int milliseconds)
{
    struct epoll_event event = {0};
    int count = epoll_wait(watcher, &event, 1, milliseconds);
    return count < 0 ? -1 : event.data.fd * 100 + event.events;
}

static void *write_later(void *unused) { usleep(5000), write(ends[1], "x", 1); }

int main(void)
{
    watcher = epoll_create1(EPOLL_CLOEXEC);
    pipe(ends);
    SHOW(watch(EPOLL_CTL_ADD, open("given.txt", O_RDONLY), EPOLLIN));
    SHOW(watch(EPOLL_CTL_ADD, watcher, EPOLLIN));
    SHOW(watch(EPOLL_CTL_MOD, ends[0], EPOLLIN));
    SHOW(watch(EPOLL_CTL_ADD, ends[0], EPOLLIN));
    SHOW(watch(EPOLL_CTL_ADD, ends[0], EPOLLIN));
    SHOW(next(0) + next(2));
    interrupt_in(5, SA_RESTART);
    SHOW(next(-1));
    pthread_t other;
    pthread_create(&other, NULL, write_later, NULL);
    SHOW(next(-1));
    pthread_join(other, NULL);
    int counter = eventfd(1, 0);
    watch(EPOLL_CTL_ADD, counter, EPOLLIN | EPOLLONESHOT);
    for (int i = 0; i < 4; i++)
        SHOW(next(0));
    close(ends[1]);
    SHOW(next(0));
    close(ends[0]);
    SHOW(next(0));
    SHOW(watch(EPOLL_CTL_MOD, counter, EPOLLOUT) + next(0));
    SHOW(watch(EPOLL_CTL_DEL, counter, 0) + next(0));
}
