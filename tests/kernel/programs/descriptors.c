#include "show.h"
#include <dirent.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

static struct stat status;

static int entries(const char *path)
{
    int count = 0;
    DIR *directory = opendir(path);
    while (readdir(directory))
        count++;
    return closedir(directory), count;
}

int main(void)
{
    char text[32] = "";
    struct iovec part = {text, 4};
    int number, file = open("given.txt", O_RDONLY), path = open("given.txt", O_PATH | O_RDWR);
    poll(&(struct pollfd){0, POLLIN}, 1, -1);
    SHOW(ioctl(0, FIONREAD, &number) + number);
    SHOW(read(0, text, 2) + read(0, text, 9));
    SHOW(entries("/proc/self/fd"));
    SHOW(entries("/proc/self/task"));
    SHOW(read(file, BAD, 4));
    SHOW(preadv2(file, &part, 1, 6, 0) + *text);
    SHOW(preadv2(file, &part, 1, -1, 0) + *text);
    SHOW(preadv2(file, &part, 1, 0, 1 << 20));
    SHOW(fcntl(file, F_GETOWN));
    SHOW(fcntl(file, 9999));
    SHOW(fcntl(path, F_GETFL));
    SHOW(fcntl(path, F_SETFL, 0));
    SHOW(lseek(path, 0, SEEK_SET));
    SHOW(fchmod(path, 0600));
    SHOW(ioctl(open("/dev/null", O_RDONLY), FIONREAD, &number));
    SHOW(eventfd(0, 2));
    SHOW(posix_fadvise(file, 0, 0, 99));
    SHOW(fstatat(AT_FDCWD, ".", &status, 1));

    int copy = open("copy", O_RDWR | O_CREAT, 0644);
    off_t offset = 1;
    off64_t wide = 2;
    SHOW(sendfile(copy, file, &offset, 3) + offset);
    SHOW(copy_file_range(file, &wide, copy, NULL, 3, 0) + wide);
    SHOW(sendfile(1, file, NULL, 99));
    SHOW(read(file, BAD, 4));
    SHOW(pread(copy, text, 31, 0)), puts(text);
    SHOW(fallocate(copy, FALLOC_FL_KEEP_SIZE, 0, 100) + lseek(copy, 0, SEEK_END));

    drop_privilege();
    SHOW(mknod("plain", S_IFREG | 0600, 0));
    SHOW(mknod("device", S_IFCHR | 0600, 0x103));
    SHOW(rename("plain", "other/"));
    mkdir("top", 0755), mkdir("top/a", 0755);
    utimensat(AT_FDCWD, "top", (struct timespec[2]){{5}, {5}}, 0);
    SHOW(stat("top", &status) + (status.st_ctime > 5));
    mkdir("top/b", 0755);
    SHOW(stat("top", &status) + (status.st_mtime > 5));
    SHOW(status.st_nlink);
    chmod("top", 0600);
    SHOW(stat("top/a", &status));
    SHOW(chdir("top"));
    chmod("top", 0700);
}
