#include "show.h"
#include <dirent.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

static void list(const char *path)
{
    struct dirent **names;
    for (int i = 0, count = scandir(path, &names, NULL, alphasort); i < count; i++)
        printf("%s/%s %d\n", path, names[i]->d_name, names[i]->d_type);
}

static void describe(const char *path)
{
    struct stat s;
    if (!SHOW(lstat(path, &s)))
        printf("%s %o %ld %ld\n", path, s.st_mode, (long)s.st_size, (long)s.st_nlink);
}

int main(void)
{
    char text[64] = "";
    umask(022);
    int fd = SHOW(open("new", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(open("new", O_RDWR | O_CREAT | O_EXCL, 0666));
    SHOW(write(fd, "hello world", 11));
    SHOW(lseek(fd, -5, SEEK_END));
    SHOW(lseek(fd, -50, SEEK_CUR));
    SHOW(read(fd, text, sizeof text));
    SHOW(pwrite(fd, "!", 1, 20));
    SHOW(pread(fd, text + 5, 30, 9));
    SHOW(lseek64(fd, 1LL << 33, SEEK_SET) >> 32);
    SHOW(read(fd, text, 1));
    struct iovec parts[] = {{text, 2}, {text + 10, 3}};
    SHOW(preadv(fd, parts, 2, 0));
    SHOW(pwritev(fd, parts, 2, 1));
    fwrite(text, 1, 20, stdout);
    SHOW(ftruncate(fd, 4));
    SHOW(fcntl(fd, F_SETFL, O_APPEND));
    SHOW(write(fd, "++", 2));
    SHOW(fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND));
    SHOW(fcntl(fd, F_DUPFD_CLOEXEC, 20));
    SHOW(fcntl(20, F_GETFD));
    SHOW(dup2(20, 21));
    SHOW(fcntl(21, F_GETFD));
    SHOW(dup3(21, 21, 0));
    SHOW(lseek(21, 0, SEEK_CUR));
    SHOW(isatty(fd));
    SHOW(fsync(fd));
    SHOW(close(99));
    describe("new");

    SHOW(mkdir("dir", 0777));
    SHOW(mkdir("dir", 0777));
    SHOW(mkdir("none/dir", 0777));
    SHOW(mkdir("dir/sub/", 0700));
    SHOW(rename("new", "dir/sub/moved"));
    SHOW(rename("dir", "dir/sub/inner"));
    SHOW(rename("given.txt", "dir"));
    SHOW(rename("dir", "given.txt"));
    SHOW(rename("dir", "folder"));
    SHOW(rename("folder", "renamed"));
    SHOW(rmdir("dir"));
    SHOW(rmdir("given.txt"));
    SHOW(rmdir("."));
    SHOW(unlink("dir"));
    SHOW(open("dir", O_WRONLY));
    SHOW(open("given.txt/", O_RDONLY));
    SHOW(open("given.txt/x", O_RDONLY));
    SHOW(open("given.txt", O_DIRECTORY));
    SHOW(open("", O_RDONLY));
    SHOW(symlink("dir/sub", "link"));
    SHOW(symlink("loop", "loop"));
    SHOW(symlink("made", "dangling"));
    SHOW(open("loop", O_RDONLY));
    SHOW(open("link", O_RDONLY | O_NOFOLLOW));
    SHOW(close(open("dangling", O_CREAT | O_WRONLY, 0600)));
    SHOW(readlink("link", text, 3));
    SHOW(readlink("dir", text, 3));
    SHOW(access("link/../sub/moved", R_OK | W_OK));
    SHOW(access("made", X_OK));
    SHOW(link("made", "twin"));
    SHOW(chmod("twin", 0640));
    describe("made");
    describe("link");
    SHOW(truncate("renamed/inner.txt", 2));
    describe("renamed/inner.txt");
    describe("folder/inner.txt");

    fd = SHOW(open("given.txt", O_RDWR));
    SHOW(unlink("given.txt"));
    SHOW(write(fd, "G", 1));
    SHOW(pread(fd, text, 5, 0));
    printf("%.5s\n", text);
    struct timespec times[] = {{5, 6}, {7, 8}};
    struct stat s;
    SHOW(utimensat(AT_FDCWD, "made", times, 0));
    SHOW(stat("made", &s) + s.st_mtime * 100 + s.st_mtim.tv_nsec);
    list(".");
    list("link");

    int dir = SHOW(open("dir", O_DIRECTORY));
    SHOW(read(dir, text, 1));
    SHOW(unlinkat(dir, "sub/moved", 0));
    SHOW(openat(fd, "x", O_RDONLY));
    SHOW(chdir("link"));
    puts(strstr(getcwd(NULL, 0), "/dir/sub"));
    SHOW(unlinkat(dir, "sub", AT_REMOVEDIR));
    SHOW(open("late", O_CREAT | O_WRONLY, 0600));
    SHOW(fchdir(dir));

    FILE *temporary = tmpfile();
    fputs("kept", temporary);
    rewind(temporary);
    puts(fgets(text, sizeof text, temporary));
    char name[] = "/tmp/XXXXXX";
    SHOW(write(mkstemp(name), "x", 1));
    SHOW(remove(name));
    SHOW(write(open("/dev/full", O_WRONLY), "x", 1));
    SHOW(read(open("/dev/null", O_RDONLY), text, 9));
    SHOW(read(open("/dev/urandom", O_RDONLY), text, 9));
    SHOW(write(open("/dev/stdout", O_WRONLY), "again\n", 6));
    SHOW(read(open("/dev/stdin", O_RDONLY), text, 3));
    SHOW(lseek(0, 0, SEEK_SET));
}
