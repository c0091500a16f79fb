#define KEEP __attribute__((noipa))
int odd(unsigned n);
KEEP int even(unsigned n) { return n ? odd(n - 1) : 1; }
KEEP int odd(unsigned n) { return n ? even(n - 1) : 0; }

int main(void) { return !even(DEPTH); }
