// Objects that point into themselves are destroyed on every way out of their block.
struct Text {
    char letters[8] = "", *end = letters;
    ~Text() { *end = 0; }
    void add() { *end++ = 'x'; }
};

static int leave(int how)
{
    for (int turn = 0; turn < 2; turn++) {
        Text one, two[2];
        one.add();
        switch (how) {
        case 0: { Text inner; inner.add(); continue; }
        case 1: { Text inner; return *inner.end; }
        case 2: goto out;
        case 3: { Text inner; throw 1; }
        }
    }
out:
    return 0;
}

int main()
{
    for (int how = 0; how < 5; how++)
        try {
            Text outer;
            leave(how);
        } catch (int) {
            Text caught;
        }
}
