#include "show.h"
#include <poll.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/utsname.h>

int main(void)
{
    static char name[5000];
    void *volatile bad = BAD;
    volatile size_t huge = -1;
    int fd = open("given.txt", O_RDWR);
    char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page + 4096, 4096);
    SHOW(read(fd, bad, 4));
    SHOW(read(fd, (void *)main, 4));
#ifdef __x86_64__ /* A 64-bit kernel is more lenient with a 32-bit program than a 32-bit one is. */
    SHOW(read(fd, page, huge));
#endif
    SHOW(read(fd, page, 1 << 20));
    SHOW(read(fd, bad, 0));
    SHOW(write(fd, bad, 4));
    SHOW(write(fd, page + 4090, 100));
    SHOW(write(-1, page, 1));
    SHOW(readv(fd, bad, 1));
    SHOW(readv(fd, (void *)page, huge >> 1 & 0xfffff));
    SHOW(pread(fd, page, 1, -1));
    SHOW(ftruncate(fd, -1));
    SHOW(open(bad, O_RDONLY));
    SHOW(open(memset(page, 'x', 4096) + 4000, O_RDONLY));
    SHOW(open(memset(name, 'x', 300), O_RDONLY));
    SHOW(open(memset(name, '/', 4999), O_RDONLY));
    SHOW(syscall(SYS_statx, AT_FDCWD, ".", 0, 0, bad));
    SHOW(pipe(bad));
    SHOW(uname(bad));
    SHOW(syscall(SYS_getcwd, bad, 4096));
    SHOW(syscall(SYS_getcwd, page, 1));
    SHOW(poll(bad, 1, 0));
    SHOW(syscall(SYS_poll, page, 0x7fffffff, 0));
    SHOW(nanosleep(&(struct timespec){0, -1}, NULL));
    SHOW(syscall(SYS_nanosleep, bad, NULL));
    SHOW(syscall(SYS_clock_gettime, 0, bad));
    SHOW(syscall(SYS_clock_gettime, 99, page));
    SHOW(syscall(SYS_rt_sigaction, SIGUSR1, bad, NULL, 8));
    SHOW(syscall(SYS_rt_sigaction, SIGKILL, page, NULL, 8));
    SHOW(syscall(SYS_rt_sigaction, 65, NULL, NULL, 8));
    SHOW(syscall(SYS_rt_sigprocmask, 7, page, NULL, 8));
    SHOW(syscall(SYS_futex, bad, 0, 0, NULL));
    SHOW(syscall(SYS_futex, page + 1, 1, 1));
    SHOW(syscall(SYS_getrandom, bad, 8, 0));
    SHOW(sigaltstack(&(stack_t){page, 0, 16}, NULL));
    SHOW(kill(getpid(), 99));
    SHOW(getrlimit(99, (void *)page));
    SHOW(munmap(page, huge));
    SHOW(mprotect(page, huge >> 1, PROT_READ));
    WORKS(mremap(page, 4096, huge - 8192, MREMAP_MAYMOVE) == MAP_FAILED ? 0 : -1);
    WORKS(mmap(NULL, huge - (huge >> 3), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    SHOW(dup2(fd, 1 << 30));
    SHOW(syscall(9999));
}
