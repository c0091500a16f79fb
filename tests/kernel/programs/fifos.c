#include "show.h"
#include <poll.h>
#include <sys/ioctl.h>

static char bytes[5000];

static int events(int file)
{
    struct pollfd watched = {file, POLLIN | POLLOUT};
    return poll(&watched, 1, 0), watched.revents;
}

static void *write_later(void *unused)
{
    usleep(10000);
    int file = open("fifo", O_WRONLY);
    write(file, "late", 4), close(file);
}

int main(void)
{
    mkfifo("fifo", 0600);
    SHOW(open("fifo", O_WRONLY | O_NONBLOCK));
    int reader = SHOW(open("fifo", O_RDONLY | O_NONBLOCK));
    SHOW(events(reader));
    SHOW(read(reader, bytes, 1));
    int writer = SHOW(open("fifo", O_WRONLY));
    SHOW(read(reader, bytes, 1));
    write(writer, "lost", 4), close(writer);
    SHOW(events(reader));
    close(reader);
    int both = open("fifo", O_RDWR | O_NONBLOCK);
    SHOW(read(both, bytes, 4));
    close(both);
    for (int access = O_RDONLY; access <= O_WRONLY; access++) {
        interrupt_in(5, 0);
        SHOW(open("fifo", access));
    }
    pthread_t other;
    pthread_create(&other, NULL, write_later, NULL);
    interrupt_in(5, SA_RESTART);
    reader = open("fifo", O_RDONLY);
    SHOW(read(reader, bytes, 9));
    SHOW(read(reader, bytes, 9));
    pthread_join(other, NULL);

    /* Room is counted in pages. */
    for (int size = 1000; size <= 5000; size += 2000) {
        int ends[2], held;
        pipe2(ends, O_NONBLOCK);
        while (write(ends[1], bytes, size) > 0) {}
        SHOW(ioctl(ends[0], FIONREAD, &held) + held);
        SHOW(read(ends[0], bytes, 1) + events(ends[1]));
        SHOW(read(ends[0], BAD, 1));
        SHOW(fcntl(ends[0], F_SETPIPE_SZ, 4096));
        SHOW(fcntl(ends[0], F_SETPIPE_SZ, 100000));
        SHOW(write(ends[1], bytes, size));
        SHOW(posix_fadvise(ends[0], 0, 0, POSIX_FADV_NORMAL));
    }
}
