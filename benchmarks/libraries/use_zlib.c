#include <string.h>
#include "zlib.h"

static const Bytef text[] = "a stack grows down, and a stack that grows too far down meets the heap";
static Bytef packed[200], unpacked[200];

int main(void) {
    uLongf size = sizeof packed, length = sizeof unpacked;
    compress2(packed, &size, text, sizeof text, 9);
    uncompress(unpacked, &length, packed, size);
    uLong sum = adler32_combine(adler32(1, text, 9), crc32(0, text, 9), 9);
    return !crc32_combine(sum, sum, 9) || memcmp(text, unpacked, sizeof text);
}
