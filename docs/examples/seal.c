#include <stdint.h>
#include <string.h>

#ifdef WIPE
#define memset(bytes, zero, size) explicit_bzero(bytes, size)
#endif

__attribute__((noipa)) static void mix(const uint8_t *with, size_t size, uint8_t *block)
{
    for (size_t i = 0; i < size; i++)
        block[i % 16] += with[i];
}

__attribute__((noipa)) void seal(const uint8_t *key, uint8_t *block)
{
    uint8_t copy[16], schedule[64];
    memcpy(copy, key, sizeof copy);
    for (int i = 0; i < 64; i++)
        schedule[i] = copy[i * 5 % 16] * 3 + i;
    mix(copy, sizeof copy, block);
    mix(schedule, sizeof schedule, block);
    memset(copy, 0, sizeof copy);
    memset(schedule, 0, sizeof schedule);
}

int main(void)
{
    static uint8_t key[16] = "only an example", block[16];
    seal(key, block);
    return 0;
}
