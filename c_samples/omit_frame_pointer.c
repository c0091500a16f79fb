/* A frame needs no frame pointer.
 * Look for the same variables as without the flag, addressed from esp, and for no saved ebp.
 *
 *     tracer run c_samples/omit_frame_pointer.c -m32 -fomit-frame-pointer
 */

__attribute__((noipa)) int square(int n)
{
    int result = n * n;
    return result;
}

__attribute__((noipa)) int sum_of_squares(int a, int b)
{
    int first = square(a);
    int second = square(b);
    return first + second;
}

int main(void)
{
    return sum_of_squares(3, 4) == 25 ? 0 : 1;
}
