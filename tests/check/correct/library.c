/* The C library is given locals in all the usual ways. */
#include <signal.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>
#include "../support.h"

struct record { char name[8], city[8]; int age; };

CALLED char *dangling(void)
{
    char gone[8];
    return hide(gone);
}

int main(void)
{
    char exact[6], padded[8], bare[4], line[64], *end, *rest;
    strcpy(exact, text("hello"));
    strncpy(padded, exact, number(8));
    memcpy(bare, exact, number(4));
    printf("%.4s %.*s %*d %f %lld %s %p\n", bare, 2, bare, 3, 1, 2.0, 3LL, padded, dangling());
    snprintf(line, number(64), "%s 12 34", exact);
    int x, y;
    char c, d;
    sscanf(line, "%5s %d %d", exact, &x, &y);
    sscanf(line, "%c%c", &c, &d);
    sink = strtol(strchr(line, ' '), &end, 10) + *end + x + y + c + d;
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        sink = word[0] + strnlen(bare, number(4)) + strncmp(bare, "hellish", number(4));
    sink = ((char *)mempcpy(padded, "12345678", number(8)))[-1];
    memcpy(padded + 8, exact, number(0));
    struct record record;
    memset(record.name, 0, number(sizeof record));
    sprintf(record.name, "%d", number(1234567));
    strcpy(record.city, record.name);
    int ends[2];
    struct stat status;
    struct iovec parts[] = {{bare, sizeof bare}, {exact, sizeof exact}, {padded, sizeof padded}};
    sink = pipe(ends) + write(ends[1], "0123456789abcdefghij", 20) + readv(ends[0], parts, 3);
    sink = read(ends[0], line, sizeof line) + fstat(ends[0], &status) + (status.st_size > 0);
    time_t now = 0;
    struct tm broken;
    strftime(line, sizeof line, "%Y", gmtime_r(&now, &broken));
    sigset_t set;
    sigemptyset(&set);
    sigprocmask(SIG_BLOCK, &set, &set);
    wchar_t wide[4];
    sink = wcslen(wcscpy(wide, L"abc")) + puts(line);
    char buffer[128], last[4];
    FILE *file = tmpfile();
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    fputs("some text\n", file);
    rewind(file);
    sink = fgets(last, sizeof last, file)[2];
    return fclose(file);
}
