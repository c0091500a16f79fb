/* A suite on the Check framework, which runs each test in a child process. */
#include <check.h>
#include <stdio.h>
#include <stdlib.h>

START_TEST(digits_survive)
{
    char text[32];
    snprintf(text, sizeof text, "%d", _i * 7919);
    char *copy = strdup(text);
    ck_assert_int_eq(atoi(copy), _i * 7919);
    free(copy);
}
END_TEST

int main(int argc, char **argv)
{
    Suite *suite = suite_create("numbers");
    TCase *group = tcase_create("text");
    tcase_add_loop_test(group, digits_survive, 0, atoi(argv[1]));
    suite_add_tcase(suite, group);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
