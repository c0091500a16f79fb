/* A bug: a long name is copied into 8 bytes.
 * Look for strcpy writing over greet's saved registers and its return address, so that `ret`
 * crashes. With -fstack-protector-all the canary is hit first, and the program aborts instead.
 *
 *     tracer check c_samples/buffer_overrun.c -fno-stack-protector
 */
#include <string.h>

__attribute__((noipa)) int greet(const char *name)
{
    char buffer[8];
    strcpy(buffer, name);
    return buffer[0];
}

int main(void)
{
    return greet("AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA") == 'A' ? 0 : 1;
}
