/* The compiler drops a subscript's access, and the statement has temporaries in its place. */
#include "../support.h"

#define SLOTS 2

int global = 1;

int main(void)
{
    int i = number(1), cells[SLOTS] = {1, 2};
    double sum;
    hide(cells);
    sum = cells[i] * 0 + number(i) * 0.5 + number(2) * 0.25;
    sum = cells[global] - cells[global] + number(i) * sum + number(2) * 0.25;
    sum = (&cells[SLOTS] != &cells[SLOTS]) + number(i) * sum + number(2) * 0.25;
    sum = (&cells[2] - &cells[0]) + number(i) * sum + number(2) * 0.25;
    sum = (cells[SLOTS - 1] & 0) + number(i) * sum + number(2) * 0.25;
    sink = sum;
}
