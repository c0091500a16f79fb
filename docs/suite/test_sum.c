int sum(const int *numbers, int count);

int main(void)
{
    return sum((int[]){1, 2, 3}, 3) != 6;
}
