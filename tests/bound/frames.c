/* Frames of many shapes. One run takes the deepest path of each. */
#define KEEP __attribute__((noipa))
volatile int one = 1;

KEEP void fill(volatile char *bytes) { bytes[0] = 1; }
KEEP int red_zone(int n) { volatile char room[64]; room[n] = 1; return room[n]; }
KEEP int big(int n) { volatile char room[20000]; fill(room); return n; }
KEEP int tail(int n) { int sum = one; for (int i = 0; i < n; i++) sum += red_zone(i); return big(sum); }
KEEP int many(int a, int b, int c, int d, int e, int f, int g, int h) { return red_zone(a) + h; }
KEEP int pushes(int n) { return many(n, n, n, n, n, n, n, n) + 1; }
KEEP int realigned(int n) { _Alignas(256) volatile char room[8]; fill(room); return big(n) + 1; }
KEEP __attribute__((cold)) int rare(int n) { return big(n) + 1; }

KEEP int shrink_wrapped(int n) {
    if (!n) return 0;
    volatile char room[300];
    fill(room);
    return big(n) + room[0];
}

KEEP int cold_case(int n) {
    switch (n) {
    case 0: return one + 3;
    case 1: return rare(n) * one;
    case 2: return one * 7;
    case 3: return one ^ 5;
    case 4: return one - 9;
    case 5: return one << 2;
    }
    return 0;
}

int main(void) {
    tail(one), pushes(one), realigned(one), shrink_wrapped(one), cold_case(one);
    return 0;
}
