/* The C++ library, whose templates are the user's code. */
#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <variant>
#include <vector>
#include "../support.h"

struct Empty {};

CALLED std::optional<int> parse(const std::string &word, Empty)
{
    if (word.empty())
        throw std::runtime_error("empty");
    return word[0] == '1' ? std::optional<int>(1) : std::nullopt;
}

int main()
{
    std::map<std::string, std::vector<int>> table;
    std::array<int, 5> cells{5, 3, 1, 4, 2};
    std::sort(cells.begin(), cells.end());
    std::function<void(const char *)> add = [&](const char *word) {
        try {
            table[word].push_back(parse(word, {}).value_or(cells.back()));
        } catch (const std::exception &error) {
            table[error.what()];
        }
    };
    for (auto word : {"1", "", "a word too long for the small-string buffer", "1"})
        add(word);
    std::variant<char, std::string> either = 'x', other = either;
    std::ostringstream out;
    for (auto [word, values] : table)
        out << word << values.size() << other.index();
    puts(out.str().c_str());
}
