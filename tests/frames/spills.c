/* More live values than registers, so that optimised code keeps variables on the stack. */
#include <stdio.h>

struct pair { int x, y; };

__attribute__((noipa)) int next(int a) { return a + 1; }

__attribute__((noipa)) int many(int a, int b, int c, int d, int e, int f, struct pair p)
{
    int sum = 0, product = 1, bits = 2;
    double real = a * 1.5;
    for (int i = 0; i < a; i++) {
        sum += next(i) + b;
        product *= next(c) + d;
        bits ^= next(e) + f + p.x;
        real += next(bits);
    }
    printf("%d %d %d %d %d %d %d %f\n", sum, product, bits, p.y, a, b, c, real);
    return sum;
}

int main(void)
{
    return many(2, 2, 3, 4, 5, 6, (struct pair){7, 8}) != 7;
}
