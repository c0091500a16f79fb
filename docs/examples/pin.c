#include <stdio.h>

int is_right(const char *pin)
{
    for (int i = 0; i < 4; i++)
        if (pin[i] != '1' + i)
            return 0;
    return puts("welcome");
}

int main(void)
{
    char pin[] = "1234";
    return !is_right(pin);
}
