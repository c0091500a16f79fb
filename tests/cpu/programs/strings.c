/* Prints a hash of what each string routine gives, at many lengths and alignments. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static char a[400] __attribute__((aligned(64))), b[400] __attribute__((aligned(64)));

static void fill(char *text, int length)
{
    for (int i = 0; i < length; i++)
        text[i] = "aaaaaaaaaaaabA\xe9"[rand() % 15];
    text[length] = 0;
}

static long sign(int order) { return (order > 0) - (order < 0); }
static long place(const void *found) { return found ? (const char *)found - a : -1; }

#define TRY(expression)                                                                           \
    do {                                                                                          \
        unsigned hash = 0;                                                                        \
        for (int turn = 0; turn < 300; turn++) {                                                  \
            char *x = a + rand() % 64, *y = b + rand() % 64;                                      \
            int size = rand() % 150;                                                              \
            fill(x, rand() % 150);                                                                \
            fill(y, rand() % (turn % 2 ? 5 : 40));                                                \
            hash = hash * 31 + (expression);                                                      \
            for (int i = 0; i < 400; i += 7)                                                      \
                hash = hash * 31 + a[i];                                                          \
        }                                                                                         \
        printf("%s %x\n", #expression, hash);                                                     \
    } while (0)

int main(void)
{
    TRY(strlen(x) + strnlen(x, size) + wcslen((wchar_t *)a));
    TRY(sign(strcmp(x, y)) + 3 * sign(strncmp(x, y, size)) + 9 * sign(memcmp(x, y, size)));
    TRY(sign(strcasecmp(x, y)) + 3 * sign(strncasecmp(x, y, size)));
    TRY(place(strchr(x, 'b')) + place(strrchr(x, 'A')) + place(memrchr(x, 'b', size)));
    TRY(place(strstr(x, y)) + place(strcasestr(x, y)) + place(memmem(x, size, y, strlen(y))));
    TRY(strspn(x, y) + 3 * strcspn(x, y) + place(strpbrk(x, y)));
    TRY(place(stpcpy(x, y)) + place(strncpy(x + 50, y, size)) + place(strcat(x, y)));
    TRY(place(memmove(x, a + 32, size)) + place(memset(x + 100, size, size)));
}
