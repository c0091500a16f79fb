/* Seeded work on a list, a tree, a hash table and arrays of structs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef SEED
#define SEED 1
#endif
#define APART __attribute__((noipa))

enum colour { RED, BLACK };
struct link { long value; struct link *prev, *next; };
typedef struct tree { int key; enum colour colour; struct tree *left, *right; } Tree;
struct entry { char *word; unsigned count; struct entry *next; };
struct table { int size; struct entry **buckets; };
struct student { char name[12]; short age; unsigned year : 3, passed : 1; double mark; };
struct message { int length; char text[]; };

static unsigned state = SEED;
struct link *first, *last;
struct student class[3] = {{"Ada", 36, 2, 1, 3.5}};
struct student *best = &class[0];
short *youngest;
const char *title = "marks";
union { unsigned whole; unsigned short halves[2]; } both;

APART static int draw(int below) { return ((state = state * 1103515245 + 12345) >> 16) % below; }

APART void append(long value) {
    struct link *link = malloc(sizeof *link);
    link->value = value;
    link->next = NULL;
    link->prev = last;
    *(last ? &last->next : &first) = link;
    last = link;
}

APART void drop_first(void) {
    struct link *link = first;
    if (link && link->next) {
        first = link->next;
        first->prev = NULL;
        free(link);
    }
}

APART Tree *insert(Tree *tree, int key) {
    if (!tree) {
        tree = calloc(1, sizeof *tree);
        tree->key = key;
        tree->colour = key & 1;
    } else if (key < tree->key)
        tree->left = insert(tree->left, key);
    else
        tree->right = insert(tree->right, key);
    return tree;
}

APART void count(struct table *table, const char *word) {
    struct entry **place = &table->buckets[word[1] % table->size];
    while (*place && strcmp((*place)->word, word))
        place = &(*place)->next;
    if (!*place) {
        struct entry *entry = *place = calloc(1, sizeof *entry);
        entry->word = strdup(word);
    }
    (*place)->count++;
}

APART struct student *enrol(struct student *all, int number) {
    all = realloc(all, (number + 1) * sizeof *all);
    memset(&all[number], 0, sizeof *all);
    snprintf(all[number].name, sizeof all->name, "s%d", draw(1000));
    sscanf(all[number].name + 1, "%hd", &all[number].age);
    all[number].year = draw(8);
    all[number].mark = draw(40) / 8.0;
    class[1 + number % 2] = all[number];
    best = &class[draw(3)];
    youngest = &best->age;
    return all;
}

APART struct message *receive(void) {
    int ends[2];
    struct message *message = malloc(sizeof *message + 16);
    if (pipe(ends) || write(ends[1], "by the kernel", 14) != 14)
        abort();
    message->length = read(ends[0], message->text, 16);
    return message;
}

int main(void) {
    struct table *table = malloc(sizeof *table);
    struct message *message = receive();
    struct student *all = NULL;
    Tree *root = NULL;
    int enrolled = 0;
    table->size = 5;
    table->buckets = calloc(table->size, sizeof *table->buckets);
    for (int round = 0; round < 30; round++) {
        char word[3] = {'w', 'a' + draw(9)};
        switch (draw(6)) {
        case 0: drop_first(); break;
        case 1: root = insert(root, draw(100)); break;
        case 2: count(table, word); break;
        case 3: all = enrol(all, enrolled++); break;
        default: append(draw(2000) - 1000);
        }
        both.halves[round & 1] = draw(60000);
    }
    return message->length != 14;
}
