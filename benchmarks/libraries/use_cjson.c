#include "cJSON.h"

int main(void) {
    cJSON *tree = cJSON_Parse("{\"name\": \"probe\", \"readings\": [1, 2.5, -3e10], \"on\": true}");
    cJSON_AddNumberToObject(tree, "volts", 3.3);
    cJSON_SetNumberValue(cJSON_GetObjectItem(tree, "volts"), 1.8);
    cJSON *copy = cJSON_Duplicate(tree, 1);
    char *text = cJSON_Print(copy);
    int is_same = text && cJSON_Compare(tree, copy, 1);
    cJSON_Minify(text);
    cJSON_Delete(copy);
    return !is_same;
}
