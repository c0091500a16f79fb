/* Loops over local arrays of random numbers, which compress badly. */
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 4096 };

static void merge_sort(unsigned *items, unsigned *spare, int count)
{
    if (count < 2)
        return;
    int half = count / 2, left = 0, right = half;
    merge_sort(items, spare, half);
    merge_sort(items + half, spare, count - half);
    for (int i = 0; i < count; i++)
        if (right == count || (left < half && items[left] <= items[right]))
            spare[i] = items[left++];
        else
            spare[i] = items[right++];
    for (int i = 0; i < count; i++)
        items[i] = spare[i];
}

int main(int argc, char **argv)
{
    unsigned items[COUNT], spare[COUNT], seed = 1, total = 0;
    for (int round = atoi(argv[1]); round > 0; round--) {
        for (int i = 0; i < COUNT; i++)
            items[i] = seed = seed * 1664525 + 1013904223;
        merge_sort(items, spare, COUNT);
        total += items[COUNT / 2];
    }
    printf("%u\n", total);
}
