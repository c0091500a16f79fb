#include "show.h"
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>

static int ends[2];
static char big[300000];

static void *drain(void *unused)
{
    long total = 0;
    char part[5000];
    for (long count; (count = read(ends[0], part, sizeof part)) > 0;)
        total += count;
    return (void *)total;
}

int main(void)
{
    int waiting;
    pipe2(ends, O_NONBLOCK);
    struct pollfd watched[] = {{ends[0], POLLIN}, {ends[1], POLLOUT}, {77, POLLIN}, {-1, POLLIN}};
    SHOW(read(ends[0], big, 1));
    SHOW(read(ends[1], big, 1));
    SHOW(poll(watched, 1, 5));
    SHOW(write(ends[1], big, sizeof big));
    SHOW(write(ends[1], big, 1));
    SHOW(ioctl(ends[0], FIONREAD, &waiting) + waiting);
    SHOW(poll(watched, 4, -1));
    for (int i = 0; i < 4; i++)
        SHOW(watched[i].revents);
    fd_set reads, writes;
    FD_ZERO(&reads);
    FD_ZERO(&writes);
    FD_SET(ends[0], &reads), FD_SET(ends[1], &writes);
    SHOW(select(ends[1] + 1, &reads, &writes, NULL, NULL));
    SHOW(FD_ISSET(ends[1], &writes));
    struct timeval patience = {0, 2000};
    SHOW(select(0, NULL, NULL, NULL, &patience) + patience.tv_usec);
    SHOW(pread(ends[0], big, 1, 0));
    signal(SIGPIPE, SIG_IGN);
    close(ends[0]);
    SHOW(write(ends[1], big, 1));

    pthread_t reader;
    void *total;
    pipe(ends);
    pthread_create(&reader, NULL, drain, NULL);
    SHOW(write(ends[1], big, sizeof big));
    close(ends[1]);
    pthread_join(reader, &total);
    SHOW(total);

    eventfd_t count;
    int counter = eventfd(2, EFD_NONBLOCK);
    SHOW(eventfd_write(counter, 3) + eventfd_read(counter, &count) + count);
    SHOW(eventfd_read(counter, &count));

    signal(SIGPIPE, SIG_DFL);
    pipe(ends);
    close(ends[0]);
    write(ends[1], big, 1);
}
