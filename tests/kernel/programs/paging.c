#include "show.h"
#include <setjmp.h>

#define PAGE 4096
#define BOTH (PROT_READ | PROT_WRITE)

static char data[2 * PAGE] __attribute__((aligned(PAGE))) = "initial";
static sigjmp_buf back;

static void escape(int number) { siglongjmp(back, number); }

/* The byte, or minus the signal that reading it raises. */
static int peek(volatile char *address)
{
    int number = sigsetjmp(back, 1);
    return number ? -number : *address;
}

static char *anonymous(int kind)
{
    char *pages = mmap(NULL, 2 * PAGE, BOTH, kind | MAP_ANONYMOUS, -1, 0);
    return *pages = 7, pages;
}

static int filled(const char *name)
{
    int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
    for (int i = 0; i < 3 * PAGE / 64; i++)
        write(file, memset((char[64]){0}, 'x', 64), 64);
    return file;
}

int main(void)
{
    signal(SIGBUS, escape);
    unsigned char resident[2];
    char *own = anonymous(MAP_PRIVATE), *shared = anonymous(MAP_SHARED);
    SHOW(mincore(own, 2 * PAGE, resident) + resident[0] * 10 + resident[1]);
    SHOW(madvise(own, PAGE, MADV_DONTNEED) + mincore(own, PAGE, resident) + resident[0] + *own);
    SHOW(madvise(shared, PAGE, MADV_DONTNEED) + *shared);
    SHOW(madvise(shared, PAGE, MADV_REMOVE) + *shared);
    SHOW(madvise(own, PAGE, MADV_REMOVE));
    SHOW(madvise(shared, PAGE, MADV_FREE));
    SHOW(madvise(shared, PAGE, MADV_WIPEONFORK));
    SHOW(mlock(own, 1));
    *own = 7;
    SHOW(madvise(own, PAGE, MADV_DONTNEED));
    SHOW(msync(own, PAGE, MS_INVALIDATE));
    SHOW(madvise(own, PAGE, MADV_DONTNEED_LOCKED) + *own);
    SHOW(munlock(own, 1) + madvise(own, PAGE, MADV_DONTNEED));
    SHOW(mlockall(0));
    SHOW(mprotect(own, PAGE, 0x80));
    SHOW(msync(own, PAGE, MS_SYNC | MS_ASYNC));
    SHOW(mprotect(own, PAGE, PROT_READ) + madvise(own, PAGE, MADV_POPULATE_READ));
    SHOW(madvise(own, PAGE, MADV_POPULATE_WRITE));
    *data = 'I';
    SHOW(madvise(data, PAGE, MADV_DONTNEED) + *data);

    /* Mappings follow their file as it is written, shrinks and grows. */
    for (int kind = MAP_SHARED; kind <= MAP_PRIVATE; kind++) {
        int file = filled("mapped");
        char *view = mmap(NULL, 3 * PAGE, PROT_READ, kind, file, 0);
        char *twin = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0);
        SHOW(peek(view));
        pwrite(file, "ab", 2, 0);
        SHOW(peek(view) + peek(twin + 1));
        SHOW(ftruncate(file, PAGE + 1));
        SHOW(peek(view + PAGE));
        SHOW(peek(view + PAGE + 1));
        SHOW(peek(view + 2 * PAGE));
        pwrite(file, "c", 1, 2 * PAGE + 1);
        SHOW(peek(view + 2 * PAGE) + peek(view + 2 * PAGE + 1));
        SHOW(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1) + peek(view));
        close(open("mapped", O_WRONLY | O_TRUNC));
        SHOW(peek(view));
        view = mremap(view, 3 * PAGE, 64 * PAGE, MREMAP_MAYMOVE);
        SHOW(peek(view + 5 * PAGE));
        pwrite(file, "d", 1, 5 * PAGE);
        SHOW(peek(view) + peek(view + 5 * PAGE));
        munmap(view, 64 * PAGE), munmap(twin, PAGE);
    }
    int file = filled("mapped");
    char *view = mmap(NULL, PAGE, BOTH, MAP_PRIVATE, file, 0);
    *view = 'p', pwrite(file, "ab", 2, 0);
    SHOW(view[0] + view[1]);
    SHOW(madvise(view, PAGE, MADV_REMOVE));
    SHOW(madvise(view, PAGE, MADV_DONTNEED) + view[0]);
    SHOW(ftruncate(file, 0) + peek(view));

    file = memfd_create("sealed", MFD_ALLOW_SEALING);
    ftruncate(file, PAGE);
    view = mmap(NULL, PAGE, BOTH, MAP_SHARED, file, 0);
    *view = 1;
    SHOW(madvise(view, PAGE, MADV_REMOVE) + *view);
    SHOW(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE));
    SHOW(fcntl(file, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK));
    SHOW(ftruncate(file, 1));
    SHOW(pwrite(file, "x", 1, PAGE));
    munmap(view, PAGE);
    SHOW(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SEAL) + fcntl(file, F_GET_SEALS));
    SHOW(write(file, "x", 1));
    WORKS(mmap(NULL, PAGE, BOTH, MAP_SHARED, file, 0));
    SHOW(fcntl(memfd_create("plain", 0), F_ADD_SEALS, F_SEAL_WRITE));

    char line[400], rights[5], path[300];
    unsigned long start, end, offset;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (sscanf(line, "%lx-%lx %s %*x %*s %*d %s", &start, &end, rights, path) == 4)
            for (int i = 0; i < 2; i++)
                if ((i ? (unsigned long)main : (unsigned long)puts) - start < end - start)
                    printf("%s %s\n", rights, strrchr(path, '/'));
}
