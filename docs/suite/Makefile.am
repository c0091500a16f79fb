check_PROGRAMS = test_sum
test_sum_SOURCES = test_sum.c sum.c
TESTS = test_sum
