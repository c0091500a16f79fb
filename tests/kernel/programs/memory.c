#include "show.h"

enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE, FRESH = MAP_PRIVATE | MAP_ANONYMOUS };

int main(void)
{
    char *area = mmap(NULL, 4 * PAGE, RW, FRESH, -1, 0), text[8];
    WORKS(mmap(NULL, 0, RW, FRESH, -1, 0));
    WORKS(mmap(NULL, -PAGE, RW, FRESH, -1, 0));
    WORKS(mmap(NULL, PAGE, RW, MAP_PRIVATE, 99, 0));
    WORKS(mmap(NULL, PAGE, RW, MAP_ANONYMOUS, -1, 0));
    WORKS(mmap(area + 1, PAGE, RW, FRESH | MAP_FIXED, -1, 0));
    WORKS(mmap(area, PAGE, RW, FRESH | MAP_FIXED_NOREPLACE, -1, 0));
    strcpy(area, "first");
    SHOW(munmap(area + 1, PAGE));
    SHOW(munmap(area + 2 * PAGE, PAGE));
    SHOW(mprotect(area + 2 * PAGE, 2 * PAGE, PROT_READ));
    WORKS(mremap(area, 2 * PAGE, 4 * PAGE, 0));
    SHOW(mremap(area, 2 * PAGE, 3 * PAGE, 0) == area);
    puts(area = mremap(area, 3 * PAGE, 4000 * PAGE, MREMAP_MAYMOVE));
    SHOW(area[3999 * PAGE]);
    SHOW(madvise(area, PAGE, MADV_DONTNEED) + area[0]);

    char *end = sbrk(0);
    SHOW(sbrk(3 * PAGE) == end);
    end[2 * PAGE] = 1;
    sbrk(-3 * PAGE), sbrk(3 * PAGE);
    SHOW(end[2 * PAGE]);

    int fd = open("given.txt", O_RDWR);
    char *own = mmap(NULL, PAGE, RW, MAP_PRIVATE, fd, 0);
    own[0] = 'P';
    char *shared = mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0);
    shared[1] = 'S';
    pwrite(fd, "W", 1, 2);
    pread(fd, text, 4, 0);
    printf("%.4s %.4s %.4s %d\n", own, shared, text, shared[100]);
    shared[3] = 'U';
    munmap(shared, PAGE);
    pread(fd, text, 4, 0);
    printf("%.4s\n", text);
    fd = open("given.txt", O_RDONLY);
    WORKS(mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0));
    SHOW(mprotect(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0), PAGE, RW));

    int growing = fileno(tmpfile());
    shared = mmap(NULL, 2 * PAGE, RW, MAP_SHARED, growing, 0);
    ftruncate(growing, 2 * PAGE);
    shared[PAGE] = 'G';
    SHOW(pread(growing, text, 1, PAGE) + text[0]);

    unsigned char *code = mmap(NULL, PAGE, RW, FRESH, -1, 0);
    for (int value = 1; value <= 2; value++) {
        mprotect(code, PAGE, RW);
        memcpy(code, (unsigned char[]){0xb8, value, 0, 0, 0, 0xc3}, 6);
        mprotect(code, PAGE, PROT_READ | PROT_EXEC);
        SHOW(((int (*)(void))code)());
    }

    pthread_attr_t attributes;
    void *stack;
    size_t size;
    SHOW(pthread_getattr_np(pthread_self(), &attributes));
    pthread_attr_getstack(&attributes, &stack, &size);
    SHOW((size_t)(text - (char *)stack) < size);

    /* A page that lies wholly past the end of its file. */
    return ((volatile char *)mmap(NULL, 2 * PAGE, PROT_READ, MAP_PRIVATE, fd, 0))[PAGE];
}
