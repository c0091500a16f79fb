/* With no C library, for -m32: forks, and the child runs this file again with an argument. */
static int call(int number, const void *first, const void *second) {
    asm volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(0) : "memory");
    return number;
}

int sum(int a, int b) {
    int total = a + b;
    return total;
}

void start(int count, char *name) {
    char *words[] = {name, "again", 0};
    int status = 0;
    if (count > 1)
        call(1, (void *)sum(1, 2), 0);
    if (call(2, 0, 0) == 0)
        call(11, "/proc/self/exe", words);
    call(7, (void *)-1, &status);
    call(1, (void *)(status - 0x300), 0);
}

asm(".globl _start; .type _start, @function; _start: push 4(%esp); push 4(%esp); call start");
