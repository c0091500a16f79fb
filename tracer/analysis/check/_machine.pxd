cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *)
