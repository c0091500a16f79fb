/* A library that is loaded, used, unloaded and loaded again. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noipa)) int use(void)
{
    void *library = dlopen("libm.so.6", RTLD_LAZY);
    double (*root)(double) = dlsym(library, "cbrt");
    printf("%g\n", root(27));
    return dlclose(library) + 1;
}

int main(void) { return use() + use() != 2; }
