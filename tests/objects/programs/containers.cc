#include <string>
#include <vector>

struct Person { std::string name; std::vector<int> marks; };
struct Counted { int value; Counted(const Counted &other) : value(other.value) {} Counted(int v) : value(v) {} };

std::vector<std::string> words;

int main() {
    std::string brief = "hi", lengthy = "more than fits in the object itself";
    std::vector<int> numbers;
    for (int i = 1; i <= 5; i++)
        numbers.push_back(i * i);
    numbers[1] = 7;
    lengthy[0] = 'M';
    words.push_back(brief);
    Person *person = new Person{"Ada", {90, 85}};
    std::vector<Counted> counted;
    counted.push_back(Counted(3));
    delete person;
    return 0;
}
