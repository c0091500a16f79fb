/* An ifunc of the program's own, and one of libc's. */
#include <string.h>

static int implementation(int n) { volatile int copy = n; return copy + 1; }
static void *resolve(void) { return implementation; }
int chosen(int n) __attribute__((ifunc("resolve")));
const char *volatile text = "four";

int main(void) { return chosen(strlen(text)) + strlen(text) != 9; }
