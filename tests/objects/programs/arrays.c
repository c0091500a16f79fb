#include <string.h>

struct student { char name[20]; int age; double mark; };
union word { unsigned whole; float real; };

int main(int count, char **arguments) {
    struct student class[3] = {{"Ada", 36, 3.9}, {"Bob", 20, 2.5}, {"Cy", 22, 3.1}};
    int squares[500], sized[count + 19];
    union word word;
    char line[80];
    for (int i = 0; i < 500; i++)
        squares[i] = i * i;
    strcpy(line, "The quick brown fox jumps over the lazy dog, again and again and again");
    class[2].age = 23;
    squares[321] = -1;
    line[66] = '!';
    word.real = 1.5f;
    sized[17] = 99;
    return 0;
}
