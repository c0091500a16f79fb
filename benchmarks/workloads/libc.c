/* Nearly all of the work is the C library's: formatting, parsing and sorting. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 500 };

static int by_text(const void *left, const void *right)
{
    return strcmp(left, right);
}

int main(int argc, char **argv)
{
    static char lines[COUNT][48];
    double total = 0;
    for (int round = atoi(argv[1]); round > 0; round--) {
        for (int i = 0; i < COUNT; i++)
            snprintf(lines[i], sizeof lines[i], "%.3f row %d of %s", rand() / 977.0, i, "many");
        qsort(lines, COUNT, sizeof lines[0], by_text);
        for (int i = 0; i < COUNT; i++)
            total += strtod(lines[i], NULL);
    }
    printf("%.0f\n", total);
}
