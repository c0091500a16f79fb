/* Passes small records through a pipe and a file, with a system call for each move. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIZE = 32 };

static unsigned checksum(const unsigned char *record)
{
    unsigned sum = 0;
    for (int i = 0; i < SIZE; i++)
        sum = sum * 31 + record[i];
    return sum;
}

int main(int argc, char **argv)
{
    unsigned char record[SIZE] = {0};
    int ends[2], file = fileno(tmpfile());
    long moved = pipe(ends);
    for (int left = atoi(argv[1]) * 1000; left > 0; left--) {
        record[left % SIZE] = checksum(record);
        moved += write(ends[1], record, SIZE);
        moved += read(ends[0], record, SIZE);
        moved += pwrite(file, record, SIZE, left % 100 * SIZE);
    }
    printf("%ld %u\n", moved, checksum(record));
}
