/* A struct too large for registers, passed and returned by value.
 * Look for the copy of `box` that main makes on the stack, and for the hidden pointer through
 * which grow writes its result into main's frame.
 *
 *     tracer run c_samples/struct_by_value.c -m32
 */

struct box {
    long width, height, depth;
};

__attribute__((noipa)) struct box grow(struct box box, long by)
{
    struct box grown = {box.width + by, box.height + by, box.depth + by};
    return grown;
}

int main(void)
{
    struct box small = {1, 2, 3};
    struct box large = grow(small, 100);
    return large.depth == 103 && small.depth == 3 ? 0 : 1;
}
