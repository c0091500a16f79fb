CFLAGS = -g

check: test_sum
	$(WRAPPER) ./test_sum

test_sum: test_sum.c sum.c
