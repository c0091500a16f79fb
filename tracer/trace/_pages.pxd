from libc.stdint cimport int32_t, uint8_t, uint64_t


# A page of a replay's stack bytes. All but `data` are there only if the replay keeps writers.
cdef struct Page:
    uint8_t data[4096]
    uint64_t steps[4096]      # the step that wrote each byte
    int32_t functions[4096]   # the function that did
    uint8_t fresh[4096]       # whether the byte has stayed allocated since
