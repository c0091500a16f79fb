// A throw through two frames, one of which runs a destructor on the way.
#include <cstdio>
#define KEEP __attribute__((noipa))

namespace demo {
struct Guard {
    KEEP ~Guard() { std::puts("cleanup"); }
};
KEEP int thrower(int n) { if (n) throw n; return 0; }
KEEP int guarded(int n) { Guard guard; return thrower(n) + 1; }
KEEP int after(int n) { return std::printf("%d\n", n) + 1; }
}

int main()
{
    try {
        demo::guarded(7);
    } catch (int n) {
        demo::after(n);
    }
    demo::after(0);
    return 0;
}
