/* Direct, indirect and library tail calls. */
#include <stdio.h>
#define KEEP __attribute__((noipa))

KEEP int last(const char *text) { return puts(text); }
int (*volatile chosen)(const char *) = last;
KEEP int indirect(const char *text) { return chosen(text); }
KEEP int direct(const char *text) { return indirect(text); }

int main(void) { return direct("tail") < 0; }
