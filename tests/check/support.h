/* Keeps the optimiser from removing, or seeing through, what a test program is about. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLED __attribute__((noipa, unused))

static volatile int sink __attribute__((unused));

static CALLED int number(int value) { return value; }

static CALLED void *hide(void *pointer) { return pointer; }

static CALLED const char *text(const char *string) { return string; }
