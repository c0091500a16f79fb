#include "show.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#define CHILD(...) ({ if (!fork()) { __VA_ARGS__; exit(0); } })
#define AT(address) (struct sockaddr *)&address, sizeof address

static char text[600000];
static int ends[2];

static int events(int descriptor)
{
    struct pollfd entry = {descriptor, POLLIN | POLLOUT | POLLRDHUP};
    poll(&entry, 1, 0);
    return entry.revents;
}

static void pairs(int kind)
{
    int number;
    SHOW(socketpair(AF_UNIX, kind, 0, ends));
    SHOW(recv(ends[1], text, 9, MSG_DONTWAIT));
    SHOW(write(ends[0], "one", 3) + send(ends[0], "three", 5, 0));
    SHOW(ioctl(ends[1], FIONREAD, &number) + number);
    SHOW(recv(ends[1], text, 9, MSG_PEEK));
    SHOW(recv(ends[1], text, 2, MSG_TRUNC));
    SHOW(events(ends[1]));
    SHOW(read(ends[1], text, 9));
    setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 9000}, sizeof(struct timeval));
    SHOW(read(ends[1], text, 9));
    SHOW(recv(ends[1], text, 9, 0));
    SHOW(getsockopt(ends[0], SOL_SOCKET, SO_TYPE, &number, &(socklen_t){4}) + number);
    SHOW(lseek(ends[0], 0, SEEK_SET));
    SHOW(shutdown(ends[0], SHUT_WR));
    SHOW(events(ends[1]));
    SHOW(read(ends[1], text, 9));
    SHOW(send(ends[0], "x", 1, MSG_NOSIGNAL));
    close(ends[0]);
    SHOW(events(ends[1]));
    SHOW(send(ends[1], "x", 1, MSG_NOSIGNAL));
    close(ends[1]);
}

static void streams(void)
{
    int status;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    CHILD(close(ends[1]); write(ends[0], text, sizeof text); send(ends[0], text, sizeof text, 0);
          for (;;) write(ends[0], text, 1));
    close(ends[0]);
    SHOW(recv(ends[1], text, sizeof text, MSG_WAITALL));
    SHOW(recv(ends[1], text, sizeof text, MSG_WAITALL));
    shutdown(ends[1], SHUT_RD);
    while (read(ends[1], text, sizeof text) > 0) {}
    wait(&status), close(ends[1]);
    SHOW(status);
}

static void passing(void)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec vector = {text, 5};
    struct msghdr header = {NULL, 0, &vector, 1, control, sizeof control};
    struct cmsghdr *first = CMSG_FIRSTHDR(&header);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    CHILD(*first = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
          *(int *)CMSG_DATA(first) = open("given.txt", O_RDONLY);
          sendmsg(ends[0], &header, 0); sendmsg(ends[0], &header, 0));
    wait(NULL);
    SHOW(recvmsg(ends[1], &header, MSG_CMSG_CLOEXEC));
    SHOW(header.msg_controllen * 100 + first->cmsg_len);
    SHOW(read(*(int *)CMSG_DATA(first), text, 99) + fcntl(*(int *)CMSG_DATA(first), F_GETFD));
    header.msg_controllen = 0;
    SHOW(recvmsg(ends[1], &header, 0) + header.msg_flags);
}

static void serving(struct sockaddr_un address)
{
    struct sockaddr_un name;
    struct ucred peer;
    socklen_t size = sizeof name;
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    SHOW(connect(client, AT(address)));
    SHOW(listen(listener, 1));
    SHOW(bind(listener, AT(address)));
    SHOW(bind(client, AT(address)));
    SHOW(connect(client, AT(address)));
    SHOW(write(client, "x", 1));
    SHOW(listen(listener, 1));
    SHOW(getsockname(listener, (void *)&name, &size) + size);
    CHILD(usleep(5000); connect(client, AT(address)); write(client, "hello", 5); read(client, text, 1));
    close(client);
    int server = accept4(listener, (void *)&name, &size, SOCK_CLOEXEC);
    SHOW(size + read(server, text, 99));
    getsockopt(server, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    write(server, "unread", 6);
    SHOW(wait(NULL) == peer.pid);
    SHOW(read(server, text, 99));
    SHOW(read(server, text, 99));
    close(listener);
    SHOW(connect(socket(AF_UNIX, SOCK_STREAM, 0), AT(address)));
}

static void datagrams(void)
{
    struct sockaddr_un one = {AF_UNIX, "one"}, other = {AF_UNIX, "other"}, name = {};
    int from = socket(AF_UNIX, SOCK_DGRAM, 0), to = socket(AF_UNIX, SOCK_DGRAM, 0);
    socklen_t size = sizeof name;
    struct stat status;
    bind(from, AT(one)), bind(to, AT(other));
    SHOW(stat("one", &status) + S_ISSOCK(status.st_mode));
    SHOW(open("one", O_RDONLY));
    SHOW(sendto(from, "hello", 5, 0, AT(other)));
    SHOW(sendto(from, text, sizeof text, 0, AT(other)));
    SHOW(recvfrom(to, text, 99, 0, (void *)&name, &size) * 100 + size + name.sun_path[0]);
    SHOW(connect(socket(AF_UNIX, SOCK_STREAM, 0), AT(other)));
    SHOW(getsockname(open("given.txt", O_RDONLY), (void *)&name, &size));
}

static void edges(int reader, int writer)
{
    struct epoll_event event = {EPOLLIN | EPOLLET};
    int watcher = epoll_create1(0);
    SHOW(epoll_ctl(watcher, EPOLL_CTL_ADD, reader, &event));
    for (int turn = 0; turn < 2; turn++) {
        CHILD(usleep(2000); eventfd_write(writer, 1));
        SHOW(epoll_wait(watcher, &event, 1, -1));
        wait(NULL);
        SHOW(epoll_wait(watcher, &event, 1, 0));
    }
}

int main(void)
{
    struct sockaddr_un abstract = {AF_UNIX};
    sprintf(abstract.sun_path + 1, "sockets-%d", getpid());
    pairs(SOCK_STREAM), pairs(SOCK_DGRAM), pairs(SOCK_SEQPACKET);
    streams(), passing(), datagrams();
    serving((struct sockaddr_un){AF_UNIX, "folder/door"}), serving(abstract);
    pipe(ends), edges(ends[0], ends[1]);
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends), edges(ends[0], ends[1]);
    ends[0] = eventfd(0, 0), edges(ends[0], ends[0]);
}
