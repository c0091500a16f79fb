// COUNT instances of a vector, a map and a sort. With an argument it runs them all, and else one.
#include <algorithm>
#include <cstdio>
#include <map>
#include <utility>
#include <vector>

template <int N> struct Item {
    int key;
    char room[N + 1];
    bool operator<(const Item &other) const { return key < other.key; }
};

template <int N> int work(int count) {
    std::vector<Item<N>> items;
    std::map<int, Item<N>> index;
    for (int i = 0; i < count; i++) items.push_back({i * 7 % 5, {}});
    std::sort(items.begin(), items.end());
#ifdef EDITED
    char line[256];
    std::snprintf(line, sizeof line, "%d", count);
#endif
    for (auto &item : items) index[item.key] = item;
    return index.size();
}

template <int... N> int run(int count, std::integer_sequence<int, N...>) {
    static int (*const volatile all[])(int) = {work<N>...};
    int total = 0;
    for (int i = 0; i < count; i++) total += all[i](4);
    return total;
}

int main(int count, char **) {
    std::printf("%d\n", run(count > 1 ? COUNT : 1, std::make_integer_sequence<int, COUNT>()));
}
