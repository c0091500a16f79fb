/* A lambda captures a local by reference, and outlives it. */
#include "../../support.h"

CALLED auto counter()
{
    int count = 1;
#ifdef FIXED
    return [count] { return count + 1; };
#else
    return [&count] { return count + 1; }; /* BUG */
#endif
}

int main() { sink = counter()(); }
